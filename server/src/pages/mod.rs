//! The web pages' files. `view/` shows a transcript, in the inspector and in the harness's HTML report alike.
//!
//! The scripts are plain ES modules. A page gets them joined into one, so their top-level names must differ.

const VIEW_MODULES: [&str; 16] = [
    include_str!("view/address.js"),
    include_str!("view/dom.js"),
    include_str!("view/values.js"),
    include_str!("view/tree.js"),
    include_str!("view/history.js"),
    include_str!("view/changes.js"),
    include_str!("view/served.js"),
    include_str!("view/conversations.js"),
    include_str!("view/blocks.js"),
    include_str!("view/settings.js"),
    include_str!("view/explanation.js"),
    include_str!("view/findings.js"),
    include_str!("view/tokens.js"),
    include_str!("view/request.js"),
    include_str!("view/response.js"),
    include_str!("view/transcript.js"),
];
const VIEW_STYLES: [&str; 2] = [
    include_str!("view/base.css"),
    include_str!("view/transcript.css"),
];

pub(crate) const INSPECTOR_HTML: &str = include_str!("inspector/index.html");
pub(crate) const INSPECTOR_ICON: &str = include_str!("inspector/icon.svg");

pub(crate) fn inspector_script() -> String {
    page_script(&[
        include_str!("inspector/problems.js"),
        include_str!("inspector/store.js"),
        include_str!("inspector/sidebar.js"),
        include_str!("inspector/reader.js"),
        include_str!("inspector/fields.js"),
        include_str!("inspector/composer.js"),
        include_str!("inspector/waiting.js"),
        include_str!("inspector/saving.js"),
        include_str!("inspector/main.js"),
    ])
}

pub(crate) fn inspector_style() -> String {
    page_style(include_str!("inspector/inspector.css"))
}

/// The transcript view and then a page's own modules, as one module that imports nothing.
pub fn page_script(own_modules: &[&str]) -> String {
    VIEW_MODULES
        .iter()
        .chain(own_modules)
        .map(|module| without_imports(module))
        .collect()
}

/// The transcript view's styles and then a page's own.
pub fn page_style(own: &str) -> String {
    VIEW_STYLES.concat() + own
}

/// Imports come first in each file, but for its opening comment.
fn without_imports(module: &str) -> &str {
    let after_last = module
        .rsplit_once("\nimport ")
        .and_then(|(_, import)| import.split_once(';'));
    after_last.map_or(module, |(_, rest)| rest)
}
