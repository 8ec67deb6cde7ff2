// A fresh home folder and project, and a model on loopback, for one host.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

const COMMAND_LIMIT_MS = 240_000;

export class Site {
  /** What the model does next, in order. The host's file turns each into its wire format. */
  steps = [];
  /** The bodies of the host's requests to the model. */
  requests = [];

  constructor(binary, modules, scratch) {
    assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"], "run this with `cargo xtask hosts`");
    const folder = (name) => {
      fs.mkdirSync(path.join(scratch, name));
      return fs.realpathSync(path.join(scratch, name));
    };
    const bin = folder("bin");
    fs.copyFileSync(binary, path.join(bin, "casebook"));
    this.modules = modules;
    this.home = folder("home");
    this.project = folder("shop");
    this.env = {
      HOME: this.home,
      PWD: this.project,
      // Codex refuses a home folder under this one.
      TMPDIR: folder("tmp"),
      PATH: [bin, path.join(modules, ".bin"), process.env.PATH].join(":"),
      // Hooks and server must agree on a store that only the environment names.
      CASEBOOK_HOME: folder("state"),
    };
  }

  /** Serves `answer`, which turns a request into a list of server-sent events or one JSON object. */
  async listen(answer) {
    const server = http.createServer(async (request, response) => {
      const body = JSON.parse((await text(request)) || "{}");
      this.requests.push(body);
      const reply = answer(request.url, body);
      const isStream = Array.isArray(reply);
      response.writeHead(200, { "content-type": isStream ? "text/event-stream" : "application/json" });
      response.end(isStream ? reply.map((one) => `data: ${JSON.stringify(one)}\n\n`).join("") : JSON.stringify(reply));
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    return `http://127.0.0.1:${server.address().port}`;
  }

  async run(program, ...words) {
    const options = { cwd: this.project, env: this.env, timeout: COMMAND_LIMIT_MS };
    const running = promisify(execFile)(program, words, options);
    running.child.stdin.end();
    return (await running).stdout;
  }

  write(file, content) {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content);
  }

  /** Every text that the model has been sent, from the oldest. */
  texts() {
    const within = (value) => (typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(within));
    return within(this.requests);
  }
}
