export default {
  // zod's tests import their own package.
  resolve: { alias: { 'zod/v3': `${import.meta.dirname}/index.ts` } },
  test: { globals: true, reporters: ['verbose'], cache: false },
};
