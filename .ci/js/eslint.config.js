// Paths are from the repository's root.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["host/**"], languageOptions: { globals: globals.browser } },
  { files: ["plugins/**", "examples/**", "tests/**"], languageOptions: { globals: globals.worker } },
  { files: ["plugins/sdk/js/build/**"], languageOptions: { globals: globals.nodeBuiltin } },
];
