import js from "@eslint/js";
import globals from "globals";

const asMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "write"];

export default [
  js.configs.recommended,
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["src/driver/**"], languageOptions: { globals: { ...globals.node, Bun: "readonly" } } },
  {
    files: ["src/report/**"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: { "no-restricted-properties": ["error", ...asMarkup.map((property) => ({ property }))] },
  },
];
