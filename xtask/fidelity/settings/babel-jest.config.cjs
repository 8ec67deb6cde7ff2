const babel = { presets: ['@babel/preset-typescript'], plugins: ['@babel/plugin-transform-modules-commonjs'] };

module.exports = {
  cacheDirectory: '<rootDir>/node_modules/.cache',
  // zod's tests were written for Vitest, and import their own package.
  moduleNameMapper: { '^vitest$': '<rootDir>/vitest-on-jest.cjs', '^zod/v3$': '<rootDir>/index.ts', '^(\\.[./\\w-]*)\\.js$': '$1' },
  transform: { '\\.[jt]s$': ['babel-jest', babel] },
  coverageReporters: ['text-summary'],
};
