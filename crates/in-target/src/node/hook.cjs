// The hook. Node loads it first in every process and worker thread, since NODE_OPTIONS names it.
// Any Node may read this file, so it is short and plain.
'use strict';

function giveUp(reason) {
  var address = (process.env.CASEBOOK_HOOK || '').split(':');
  var hello = { token: address[1], language: 'javascript', pid: process.pid, command: process.argv };
  var gap = { method: 'Casebook.report', params: { gap: 'a process was not watched, since ' + reason } };
  if (address.length < 2) return;
  require('net').connect(Number(address[0]), '127.0.0.1')
    .on('error', function () {})
    .once('data', function () { this.end(JSON.stringify(gap) + '\n'); })
    .write(JSON.stringify(hello) + '\n');
}

if (parseInt(process.versions.node, 10) < 18) giveUp('its Node is older than 18');
else if (!process.features.inspector) giveUp('its Node was built without the inspector');
else require('./start.cjs');
