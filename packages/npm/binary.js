// Finds the binary, which is in a package of its own for each platform.

/** @returns {string} */
function findBinary() {
  const name = `mockvisor-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/mockvisor${process.platform === "win32" ? ".exe" : ""}`);
  } catch (cause) {
    const advice = "Install its tarball beside mockvisor's, and do not omit optional dependencies.";
    throw new Error(`The package ${name}, which holds the binary, is not installed. ${advice}`, { cause });
  }
}

exports.findBinary = findBinary;
