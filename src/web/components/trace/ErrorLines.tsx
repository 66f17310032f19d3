import type { TraceError } from '../../../core/trace/trace';
import { CodeBlock } from '../../ui/layout';

export function ErrorLines({ error: { type, statusCode, message, traceback } }: { error: TraceError }) {
  return (
    <div className="small error-lines">
      <strong className="tone-error">
        {type}
        {statusCode ? ` (${statusCode})` : ''}
      </strong>{' '}
      {message}
      {traceback && (
        <details>
          <summary>Traceback</summary>
          <CodeBlock>{traceback}</CodeBlock>
        </details>
      )}
    </div>
  );
}
