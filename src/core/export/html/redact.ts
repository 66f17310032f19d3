const LEFT_OUT = '[left out]';

/** The prefixes that providers give their keys, and a JSON web token. */
export const KEY = /\b(?:(?:sk|hf|gh[pousr]|xox[abp]|gsk|xai|nvapi|glpat)[-_]|AKIA|AIza|eyJ)[\w.*-]{12,}/g;
const ADDRESS =
  /\b[a-z][a-z\d+]{1,15}:\/\/[^\s"'<>]+|\b(?:\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|localhost(?::\d+)?|(?:[\w-]{1,63}\.){1,8}(?!jsonl?|parquet)[a-z]+:\d{2,5})\b/gi;
const PATH = /(?<![^\s"'`=:,([@])(?:(?:~\w*|\.{1,2})?\/[^\s"'<>/\\]+\/[^\s"'<>\\]*|[A-Za-z]:[/\\]\w[^\s"'<>]*)/g;
const STARTS_AS_PATH = /^(?:(?:~\w*|\.{1,2})?\/|(?:[A-Za-z]:|\.{1,2}|\\)[/\\])/;

export const lastPartOf = (path: string) => `…/${path.split(/[/\\]/).findLast(Boolean) ?? ''}`;

/** Takes out keys, addresses and the folders of paths, other than those that `isKept`. */
export function redact(text: string, isKept = (_found: string) => false): string {
  const unlessKept = (replace: (found: string) => string) => (found: string) =>
    isKept(found) ? found : replace(found);
  const leaveOut = unlessKept(() => LEFT_OUT);
  return text.replace(ADDRESS, leaveOut).replace(KEY, leaveOut).replace(PATH, unlessKept(lastPartOf));
}

/** A name that is a path as a whole may have spaces in its folders. */
export const redactName = (name: string) => redact(STARTS_AS_PATH.test(name) ? lastPartOf(name) : name);

const NAMED_VALUE =
  /((?:key|token|secret|password|authorization|cookie|host(?:name)?|provided)["']?\s*[:=]\s*|\b(?:ENOTFOUND|EAI_AGAIN|Bearer|API key) +(?!provided))(?:Bearer |Basic )?\S+/gi;
const WORD = /[^\s"'`()[\]{}<>,;]+/g;
const REPEATS = /\[left out](?: ?\[left out])+/g;
const PLAIN = /^\.?(?:[\p{L}_’-]{0,32}|[-−+]?\d{1,9}(?:\.\d+)?%?)[.:=!?…]*$/u;

/**
 * For what a server or a program said. A host or a key can be spelled in any way there, so only plain words and numbers
 * are kept, and none that is `known` to be private.
 */
export function keepPlainWords(text: string, known: string[]): string {
  return known
    .reduce((rest, secret) => rest.replaceAll(secret, LEFT_OUT), text)
    .replace(NAMED_VALUE, (found, name) => (found.includes('[left') ? found : name + LEFT_OUT))
    .replace(KEY, LEFT_OUT)
    .replace(WORD, (word) => (PLAIN.test(word) ? word : LEFT_OUT))
    .replace(REPEATS, LEFT_OUT);
}
