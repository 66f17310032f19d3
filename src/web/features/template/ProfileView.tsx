import type { Audit } from '../../../core/audit/result';
import { toUtf8 } from '../../../core/support/bytes';
import { ABSENT } from '../../../core/support/words';
import { type Markup, turnOf } from '../../../core/template/profile';
import { inlineLabel } from '../../../core/text/glyphs';
import { Scrolling } from '../../ui/layout';
import type { Audited } from './use-audit';

const shown = (text: string | undefined) => text && inlineLabel(toUtf8(text));
const round = (markup: Markup | undefined) => (markup?.some(Boolean) ? markup.map(shown).join(' … ') : undefined);
const listed = (texts: string[] | undefined) => texts?.map(shown).join('  ');

const FACTS: [name: string, read: (audit: Audit) => string | undefined][] = [
  ['Start token', ({ profile }) => shown(profile?.bos)],
  ...(['system', 'user', 'assistant', 'tool'] as const).map((role): (typeof FACTS)[number] => [
    `Turn: ${role}`,
    ({ profile }) => {
      const turn = profile && turnOf(profile, role);
      return turn && round([turn.open, turn.close]);
    },
  ]),
  ['Prefill', ({ profile }) => shown(profile?.prefill)],
  ['Stop tokens, derived', ({ profile }) => listed(profile && [...new Set(profile.stops)])],
  ['Stop tokens, configured', ({ profile }) => listed(profile?.configured?.stops)],
  ['Reasoning', ({ profile }) => round(profile?.reasoning)],
  ['Answer', ({ profile }) => round(profile?.answer)],
  ['Tool call', ({ profile }) => round(profile?.call)],
  ['Tool result', ({ profile }) => round(profile?.result)],
  ['Default system text starts', ({ profile }) => profile?.defaultSystem],
  ['Switches', ({ switches }) => switches.join('  ')],
];

export function ProfileView({ sides }: { sides: Audited[] }) {
  return (
    <Scrolling label="Profile" className="padded">
      <p className="small muted">
        How the template writes a conversation, derived from its renders. The checks of a rollout read the same profile.
      </p>
      <table className="table audit-profile">
        <thead>
          <tr>
            <td />
            {sides.map(({ side, name, audit }) => (
              <th key={side}>
                {sides.length > 1 && `${side.toUpperCase()}: `}
                {name} {audit && !audit.profile && <span className="tone-warning">(no profile could be derived)</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {FACTS.map(([name, read]) => {
            const values = sides.map(({ audit }) => (audit && read(audit)) || ABSENT);
            return (
              <tr key={name}>
                <th>
                  {name} {new Set(values).size > 1 && <span className="tag">differs</span>}
                </th>
                {values.map((value, side) => (
                  <td key={side} className="mono">
                    {value}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </Scrolling>
  );
}
