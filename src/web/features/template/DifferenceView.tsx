import clsx from 'clsx';
import { Fragment } from 'react';
import type { Difference, ShownToken } from '../../../core/audit/result';
import { toUtf8 } from '../../../core/support/bytes';
import { count } from '../../../core/support/words';
import { markersIn } from '../../../core/template/profile';
import { inlineLabel } from '../../../core/text/glyphs';
import { idLabel } from '../../components/tokens/Glyphs';
import '../../components/tokens/tokens.css';

function Token({ token: { id, text }, look }: { token: ShownToken; look?: string }) {
  return (
    <>
      <wbr />
      <span
        className={clsx('token', look, markersIn(text)[0] === text && 'special')}
        title={id === undefined ? undefined : idLabel(id)}
      >
        {inlineLabel(toUtf8(text), look === 'matched' || !text.trim())}
      </span>
    </>
  );
}

/** What two renders share, and under it each from the first token that differs. */
export function DifferenceView({ position, shared, sides }: Difference) {
  return (
    <dl className="difference">
      <dt>{shared[0]?.id === undefined ? 'both' : `both, ${count(position, 'token')}`}</dt>
      <dd className="token-text">
        {shared.length < position && <span className="muted">…</span>}
        {shared.map((token, place) => (
          <Token key={place} token={token} look="masked" />
        ))}
        {!position && <i className="muted small">nothing</i>}
      </dd>
      {sides.map(({ label, tokens }, side) => (
        <Fragment key={side}>
          <dt>
            {label} {tokens[0]?.id !== undefined && <code>{idLabel(tokens[0].id)}</code>}
          </dt>
          <dd className="token-text">
            {tokens.map((token, place) => (
              <Token key={place} token={token} look={place ? undefined : 'matched'} />
            ))}
            {!tokens.length && <i className="muted small">ends here</i>}
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}
