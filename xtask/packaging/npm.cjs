#!/usr/bin/env node
// Runs the binary in this platform's package, which npm has picked from the optional dependencies.
"use strict";

const { spawn } = require("node:child_process");

/** @type {(message: string) => never} */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

/** @returns {string} */
function findBinary() {
  const { name, optionalDependencies } = require("../package.json");
  const own = `${name}-${process.platform}-${process.arch}`;
  if (!(own in optionalDependencies)) {
    fail(`there is no ${own}; build casebook from source, or on Windows use it inside WSL`);
  }
  try {
    return require.resolve(`${own}/bin/casebook`);
  } catch {
    return fail(`${own} is not installed; install it beside ${name} (on Linux it needs glibc)`);
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => fail(`cannot start casebook: ${error.message}`));
child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exitCode = code ?? 2;
});
