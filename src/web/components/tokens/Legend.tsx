import { Term } from '../../ui/Term';
import type { Scale } from './scales';

/** Built from the scale and the classes that paint the tokens, so the two cannot drift apart. */
export function Legend({ scale, withoutMasks }: { scale: Scale; withoutMasks?: boolean }) {
  return (
    <figure className="legend" aria-label={`Legend for ${scale.label}`}>
      <span className="legend-bins">
        {scale.bins.map(({ label, fill }) => (
          <span key={label} className={fill ? `token tinted ${fill}` : 'token'}>
            {label}
          </span>
        ))}
      </span>
      {scale.unit && <span className="muted">{scale.unit}</span>}
      <span className="legend-marks">
        {!withoutMasks && (
          <>
            <Term name="Trained" className="token trained">
              trained
            </Term>
            <Term name="Trained elsewhere" className="token elsewhere">
              trained elsewhere
            </Term>
            <Term name="Masked" className="token masked">
              masked
            </Term>
          </>
        )}
        <span className="token no-value">no value</span>
      </span>
    </figure>
  );
}
