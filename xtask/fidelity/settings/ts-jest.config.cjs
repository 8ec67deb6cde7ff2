const tsconfig = { target: 'es2019', module: 'commonjs', allowJs: true, esModuleInterop: true, isolatedModules: true };

module.exports = { ...require('./babel-jest.config.cjs'), transform: { '\\.[jt]s$': ['ts-jest', { tsconfig, diagnostics: false }] } };
