// The line to casebook. It blocks, since a thread must be able to talk while it is paused.
'use strict';

const { readSync, writeSync } = require('node:fs');

// A test may mock these.
const { parse, stringify } = JSON;
const { concat, from: bytesOf } = Buffer;

const MAX_DEFERRED = 1 << 15;
const NEWLINE = 10;

// `net` cannot connect without the event loop, and under a debugger takes 10 ms to load.
function tcpBinding() {
  if (process.noDeprecation) return process.binding('tcp_wrap');
  // With `--pending-deprecation` the program would be warned of this.
  process.noDeprecation = true;
  try {
    return process.binding('tcp_wrap');
  } finally {
    delete process.noDeprecation;
  }
}

class Channel {
  #socket;
  #chunk = Buffer.allocUnsafeSlow(1 << 16);
  #unread = Buffer.alloc(0);
  #deferred = '';
  isOpen = true;

  /** @param {number} port */
  constructor(port) {
    const { TCP, TCPConnectWrap, constants } = tcpBinding();
    this.#socket = new TCP(constants.SOCKET);
    // A failure shows at the first write.
    this.#socket.connect(Object.assign(new TCPConnectWrap(), { oncomplete() {} }), '127.0.0.1', port);
    this.#socket.unref();
    this.#socket.setBlocking(true);
    this.#socket.setNoDelay(true);
  }

  /**
   * Sends it with the next message, since each write wakes casebook.
   * @param {object} message
   */
  defer(message) {
    this.#deferred += `${stringify(message)}\n`;
    if (this.#deferred.length > MAX_DEFERRED) this.send();
  }

  /** @param {...object} messages */
  send(...messages) {
    let text = this.#deferred;
    this.#deferred = '';
    for (const message of messages) text += `${stringify(message)}\n`;
    const bytes = bytesOf(text);
    try {
      for (let sent = 0; sent < bytes.length && this.isOpen; ) sent += writeSync(this.#socket.fd, bytes, sent);
    } catch {
      this.isOpen = false;
    }
  }

  /** @returns {any} The next message, or null if casebook has gone. */
  receive() {
    for (let end; this.isOpen; ) {
      if ((end = this.#unread.indexOf(NEWLINE)) >= 0) {
        const line = this.#unread.toString('utf8', 0, end);
        this.#unread = this.#unread.subarray(end + 1);
        return parse(line);
      }
      try {
        const count = readSync(this.#socket.fd, this.#chunk, 0, this.#chunk.length, null);
        this.#unread = concat([this.#unread, this.#chunk.subarray(0, count)]);
        this.isOpen = count > 0;
      } catch {
        this.isOpen = false;
      }
    }
    return null;
  }
}

/**
 * @param {string} address `PORT:TOKEN`
 * @param {number} thread
 * @returns {Channel | null} A channel that casebook has welcomed.
 */
exports.dial = (address, thread) => {
  const [port, token] = address.split(':');
  const command = [process.argv0, ...process.execArgv, ...process.argv.slice(1)];
  const channel = new Channel(Number(port));
  channel.send({
    token,
    language: 'javascript',
    pid: process.pid,
    thread,
    executable: process.execPath,
    command: command.slice(0, 20).map((word) => word.slice(0, 200)),
  });
  return channel.receive() && channel;
};
