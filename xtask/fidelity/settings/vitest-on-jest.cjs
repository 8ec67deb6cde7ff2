module.exports = { test: globalThis.test, expect: globalThis.expect };
