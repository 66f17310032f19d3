/** Opens the system's picker. Gives no files if the user cancels. */
export function pickFiles(options: { accept?: string; multiple?: boolean; folder?: boolean } = {}): Promise<File[]> {
  const input = document.createElement('input');
  Object.assign(input, {
    type: 'file',
    accept: options.accept ?? '',
    multiple: options.multiple,
    webkitdirectory: options.folder,
  });
  return new Promise((resolve) => {
    input.addEventListener('change', () => resolve([...(input.files ?? [])]));
    input.addEventListener('cancel', () => resolve([]));
    input.click();
  });
}

export function saveFile(name: string, parts: (string | Uint8Array)[]): void {
  const href = URL.createObjectURL(new Blob(parts as BlobPart[]));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
