// Passes the hook on to the processes and threads that this one starts, and tells casebook of each.
'use strict';

const { syncBuiltinESMExports } = require('node:module');
const threads = require('node:worker_threads');
const { whenLoaded } = require('./builtins.cjs');

const OPTION = `--require ${JSON.stringify(`${__dirname}/hook.cjs`)}`;

/** The key of what a thread inherits. Node's own threads start without it. */
const INHERITED = 'casebook';

const withHook = (options) => (options?.includes(OPTION) ? options : [OPTION, options].filter(Boolean).join(' '));

// A package's script often sets the variable, and means only to add to it.
const keepInLine = (line) =>
  line.replace(/((?:^|[;&|(\n])\s*(?:(?:export|env|\w+=\S*)\s+)*NODE_OPTIONS=)/g, (start) => `${start}'${OPTION.replaceAll("'", "'\\''")} '`);

/**
 * @param {string} address `PORT:TOKEN`
 * @param {{current: string | null}} reporter
 * @param {(message: object) => void} report
 */
exports.follow = (address, reporter, report) => {
  // Changes `options`, which are as Node gives them to the system.
  const prepare = (options) => {
    const { file, args, envPairs } = options;
    if (!Array.isArray(args) || !Array.isArray(envPairs)) return;
    const isHooked = envPairs.includes(`CASEBOOK_HOOK=${address}`);
    const command = args.slice(0, 20).map((word) => String(word).slice(0, 200));
    report({ spawn: { executable: file, command, has_hook: isHooked } });
    if (!isHooked) return;
    const set = (name, change) => {
      const index = envPairs.findIndex((pair) => pair.startsWith(`${name}=`));
      envPairs[index < 0 ? envPairs.length : index] = `${name}=${change(envPairs[index]?.slice(name.length + 1))}`;
    };
    set('NODE_OPTIONS', withHook);
    if (reporter.current) set('CASEBOOK_TEST', () => reporter.current.replaceAll('\0', ''));
    if (args[1] === '-c' && /(^|\/)(ba|da|z)?sh$/.test(file) && !args[2]?.includes(OPTION)) args[2] &&= keepInLine(args[2]);
  };
  const wrap = (owner, name, change) => {
    owner[name] = new Proxy(owner[name], { apply: (real, self, args) => Reflect.apply(real, self, change(args)) });
  };

  // The synchronous functions do not go through `ChildProcess`, and take their options in several places.
  const prepareCall = (isLine) => (given) => {
    const at = given.findIndex((one, index) => index > 0 && one && typeof one === 'object' && !Array.isArray(one));
    const options = given[at] ?? {};
    const env = options.env ?? process.env;
    const words = [given[0], ...(Array.isArray(given[1]) ? given[1] : [])];
    const isShell = isLine || options.shell;
    const envPairs = Object.entries(env).filter(([, value]) => value !== undefined).map((pair) => pair.join('='));
    const spawn = { file: isShell ? 'sh' : given[0], args: isShell ? ['sh', '-c', String(given[0])] : words, envPairs };
    if (typeof given[0] !== 'string') return given;
    prepare(spawn);
    const pairs = envPairs.filter((pair) => /^(NODE_OPTIONS|CASEBOOK_TEST)=/.test(pair)).map((pair) => pair.split(/=(.*)/s, 2));
    if (!pairs.length || !envPairs.includes(`CASEBOOK_HOOK=${address}`)) return given;
    const list = isLine ? [] : [isShell ? words.slice(1) : spawn.args.slice(1)];
    return [isShell ? spawn.args[2] : given[0], ...list, { ...options, env: { ...env, ...Object.fromEntries(pairs) } }];
  };
  // Under a debugger it takes 7 ms to load, and most programs do without it.
  whenLoaded('child_process', () => {
    const childProcess = require('node:child_process');
    wrap(childProcess.ChildProcess.prototype, 'spawn', (args) => (prepare(args[0] ?? {}), args));
    wrap(childProcess, 'spawnSync', prepareCall(false));
    wrap(childProcess, 'execFileSync', prepareCall(false));
    wrap(childProcess, 'execSync', prepareCall(true));
  });

  threads.Worker = new Proxy(threads.Worker, {
    construct(real, [script, options, ...rest], target) {
      // A thread that is given either of these reads its options anew.
      const env = options?.env ?? (options?.execArgv ? process.env : undefined);
      const own = env?.NODE_OPTIONS;
      const isChanged = Boolean(env) && typeof env === 'object' && withHook(own) !== own;
      threads.setEnvironmentData(INHERITED, { address, test: reporter.current, isChanged, own });
      try {
        const given = isChanged ? { ...options, env: { ...env, NODE_OPTIONS: withHook(own) } } : options;
        return Reflect.construct(real, [script, given, ...rest], target);
      } finally {
        threads.setEnvironmentData(INHERITED, undefined);
      }
    },
  });
  syncBuiltinESMExports();
};

/** @returns {{address: string, test: string | null} | undefined} What this worker thread was given. */
exports.inherit = () => {
  const inherited = threads.getEnvironmentData(INHERITED);
  threads.setEnvironmentData(INHERITED, undefined);
  if (inherited?.isChanged && inherited.own === undefined) delete process.env.NODE_OPTIONS;
  else if (inherited?.isChanged) process.env.NODE_OPTIONS = inherited.own;
  return inherited;
};
