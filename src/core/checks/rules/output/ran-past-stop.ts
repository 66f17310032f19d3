import { count } from '../../../support/words';
import { unconfiguredStops } from '../../../template/profile';
import { isStop } from '../../../template/recognise';
import { defineRule } from '../../rule';
import { ignoresEos } from './limits';
import { repliesWithControls } from './replies';

export const ranPastStop = defineRule({
  id: 'ran-past-stop',
  title: 'Sampling went on after the stop token',
  severity: 'error',
  when: 'The model samples a token that ends its turn, and ordinary tokens follow in the same completion. Requests with `ignore_eos` pass, as does the marker between the messages of one harmony reply.',
  why: 'What follows is often an invented next turn. It costs time, can be read by the reward, and is trained on.',
  fix: "Add this token's id to the sampler's stop ids.",
  spoils: true,
  lacks: (input) => input.lacksFamily,
  *check(input) {
    for (const { id, node, call, controls } of repliesWithControls(input)) {
      if (!input.isSound(id) || ignoresEos(call)) continue;
      for (const [position, { offset, marker }] of controls.entries()) {
        if (!isStop(marker)) continue;
        const unsampled = node.mask?.indexOf(0, offset) ?? -1;
        const end = unsampled < 0 ? node.tokenIds.length : unsampled;
        const after = end - offset - 1;
        // Padding, a doubled stop or one template newline under the mask are other rules' faults.
        if (after < 2) continue;
        if (after - controls.slice(position + 1).filter((later) => later.offset < end).length < 2) break;
        const { profile } = input;
        const isUnlisted = profile && unconfiguredStops(profile).includes(input.spellingAt(node, offset));
        const cause = isUnlisted ? ` ${profile.configured?.origin} does not list it as a stop token.` : '';
        yield {
          node: id,
          offset,
          end,
          message: `${input.quote(node, offset)} ends the turn, but ${count(after, 'more token')} were sampled: ${input.quote(node, offset + 1, end)}.${cause}`,
          tokens: input.trained(id, offset + 1, end),
        };
        break;
      }
    }
  },
});
