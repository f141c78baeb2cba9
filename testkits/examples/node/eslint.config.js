// testkits/check also lints a copy of the kit with this.
import js from '@eslint/js';

export default [
  js.configs.recommended,
  // The type checker knows the globals.
  { rules: { 'no-undef': 'off', eqeqeq: 'error', 'max-len': ['error', 120], 'prefer-const': 'error' } },
];
