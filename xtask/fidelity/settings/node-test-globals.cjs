globalThis.it = require('node:test').it;
