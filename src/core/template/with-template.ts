import { errorText } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { readTemplateFiles, type TemplateFiles } from './files';
import type { TemplateNote } from './recognise';

/**
 * Adds to a vocabulary the profile of the chat template among `texts`, a model's files by name. A template that
 * cannot be read costs only its profile: the note then says why.
 */
export async function withTemplate(
  vocabulary: Vocabulary,
  texts: Record<string, string | undefined>,
): Promise<Vocabulary> {
  const noted = (note: TemplateNote) => vocabulary.withNote(JSON.stringify(note));
  let files: TemplateFiles | undefined;
  try {
    files = readTemplateFiles(texts);
    return noted({ profile: files && (await import('./derive-profile')).deriveProfile(files, vocabulary) });
  } catch (error) {
    return noted({ problem: files ? `${files.origin}: ${errorText(error)}` : errorText(error) });
  }
}
