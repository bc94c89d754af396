//! A bound on work, in units of about one value or one character.

/// The work that is left.
pub(crate) struct Budget(usize);

impl Budget {
    /// Allows this many units.
    pub fn new(units: usize) -> Self {
        Self(units)
    }

    /// Pays for some work. Once it cannot, it pays for no more.
    pub fn spend(&mut self, units: usize) -> Option<()> {
        let left = self.0.checked_sub(units);
        self.0 = left.unwrap_or(0);
        left.map(drop)
    }
}
