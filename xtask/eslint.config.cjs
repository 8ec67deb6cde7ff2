// `cargo xtask scripts` installs these two, and points NODE_PATH at them.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    files: ["crates/in-target/**", "crates/casebook/src/commands/setup/**", "xtask/**"],
    languageOptions: { globals: globals.node },
  },
  {
    files: ["crates/in-target/**/*.cjs"],
    languageOptions: { sourceType: "commonjs" },
    // The scripts pause for the adapter on purpose, and hold values for it to read while they do.
    rules: { "no-debugger": "off", "no-unused-vars": ["error", { args: "none" }] },
  },
  {
    // These are joined into one script, and use each other's top-level names.
    files: ["crates/casebook/src/report/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
