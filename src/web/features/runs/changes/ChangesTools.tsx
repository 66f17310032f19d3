import { GitCompareArrows } from 'lucide-react';
import { setParams, useParam } from '../../../data/url';
import { Button } from '../../../ui/controls';

export const useIsComparing = () => [useParam('sides'), useParam('before'), useParam('after')].some(Boolean);

export function ChangesTools() {
  const isComparing = useIsComparing();
  return (
    <Button
      look="quiet"
      icon={GitCompareArrows}
      aria-pressed={isComparing}
      title="Compare two ranges of steps, or two filters"
      onClick={() => setParams({ sides: !isComparing, before: undefined, after: undefined, change: undefined })}
    >
      Before and after
    </Button>
  );
}
