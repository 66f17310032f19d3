import { Download } from 'lucide-react';
import { useMemo, useState } from 'react';
import { concatBytes, fromUtf8, hex, toByteString } from '../../../core/support/bytes';
import { at } from '../../../core/support/lists';
import { count } from '../../../core/support/words';
import { glyphsOf } from '../../../core/text/glyphs';
import type { Exchange } from '../../../core/trace/exchange';
import { CopyButton } from '../../ui/clipboard';
import { Button, Checkbox } from '../../ui/controls';
import { saveFile } from '../../ui/files';
import { VirtualList } from '../../ui/VirtualList';

const HEX_ROW = 16;
const LONGEST_TEXT_ROW = 8192;

function lineStarts(bytes: Uint8Array): number[] {
  const starts: number[] = [];
  for (let start = 0; start < bytes.length; ) {
    starts.push(start);
    const length = bytes.subarray(start, start + LONGEST_TEXT_ROW).indexOf(0x0a);
    start += length < 0 ? LONGEST_TEXT_ROW : length + 1;
  }
  return starts;
}

const asText = (line: Uint8Array) =>
  glyphsOf(line, false)
    .map((glyph) => (glyph.kind === 'break' ? '' : glyph.text))
    .join('');

export function RawBytes({ exchange: { chunks, streamed, outcome } }: { exchange: Exchange }) {
  const [asHex, setAsHex] = useState(false);
  // Joined when opened and again at the end, not on every frame of a stream.
  const bytes = useMemo(() => concatBytes(chunks), [chunks, outcome]);
  const starts = useMemo(() => lineStarts(bytes), [bytes]);
  const hexRow = (row: number) => {
    const part = bytes.subarray(row * HEX_ROW, (row + 1) * HEX_ROW);
    return `${(row * HEX_ROW).toString(16).padStart(8, '0')}  ${hex(part).padEnd(HEX_ROW * 3)} ${toByteString(part).replace(/[^ -~]/g, '.')}`;
  };
  return (
    <>
      <div className="toolbar">
        <span className="muted grow">
          {count(bytes.length, 'byte')}
          {outcome === 'pending' && ' so far'}
        </span>
        <Checkbox checked={asHex} onChange={setAsHex}>
          Hex
        </Checkbox>
        <CopyButton label="Copy the response" text={() => fromUtf8(bytes)} />
        <Button icon={Download} onClick={() => saveFile(streamed ? 'response.sse' : 'response.json', [bytes])}>
          Save
        </Button>
      </div>
      <VirtualList
        key={String(asHex)}
        label="Raw bytes"
        className="raw-bytes"
        count={asHex ? Math.ceil(bytes.length / HEX_ROW) : starts.length}
        estimatedHeight={18}
      >
        {(row) => <pre>{asHex ? hexRow(row) : asText(bytes.subarray(at(starts, row), starts[row + 1]))}</pre>}
      </VirtualList>
    </>
  );
}
