export const onOneLine = (text = '') => text.replaceAll('\n', '↵').replaceAll('\t', '→').replaceAll('\r', '\\r');
