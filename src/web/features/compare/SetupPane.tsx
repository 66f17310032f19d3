import { useQuery } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import { useRef, useState } from 'react';
import { MAX_COLUMNS, MAX_SAMPLES, type Setup } from '../../../core/compare/comparison';
import { chat } from '../../../core/protocols';
import { newId } from '../../../core/support/ids';
import { at, sum } from '../../../core/support/lists';
import { CommandButton } from '../../components/commands/CommandButton';
import { useCommands } from '../../components/commands/handlers';
import { MessageEditor } from '../../components/request/MessageEditor';
import { aList, ParsedField, TypoNotice } from '../../components/request/ParsedField';
import { SendButton } from '../../components/request/SendButton';
import { FormName, useTypo } from '../../components/request/typos';
import { useSlots } from '../../components/slots';
import { queryClient } from '../../data/query-client';
import { upstreamsQuery } from '../../data/upstreams';
import { setParams } from '../../data/url';
import { Select } from '../../ui/controls';
import { Scrolling, Section } from '../../ui/layout';
import { Tabs } from '../../ui/Tabs';
import { ColumnEditor, chooseServer } from './ColumnEditor';
import type { ColumnView } from './column-view';
import { changeServer, changeSetup, setInConversation } from './edits';
import { ModelFileSection } from './ModelFileSection';
import { runAll, useRun } from './run';
import { formsOf, SHARED_FORM, useComparison } from './store';

const SAMPLE_COUNTS = [1, 2, 4, 8, 16, 32, MAX_SAMPLES];

export function SetupPane({ setup, views, selected }: { setup: Setup; views: ColumnView[]; selected?: number }) {
  const { UpstreamsDialog } = useSlots();
  const { stop } = useRun();
  const typo = useTypo(...formsOf(setup));
  const typoColumn = views.find(({ column }) => column.id === typo?.form);
  const opening = useComparison((state) => state.opening);
  const upstreams = useQuery(upstreamsQuery).data ?? [];
  const listedBefore = useRef(upstreams);
  const [editingServers, setEditingServers] = useState(false);
  const view = at(views, selected ?? views.length - 1);
  const live = views.filter(({ column }) => upstreams.some(({ name }) => name === column.upstream));
  const canAdd = views.length < MAX_COLUMNS;
  const addColumn = () => {
    changeSetup({ columns: [...setup.columns, { ...view.column, id: newId(), recorded: undefined }] });
    setParams({ column: views.length }, 'replace');
  };
  useCommands({
    addColumn: canAdd && addColumn,
    editUpstreams() {
      listedBefore.current = upstreams;
      setEditingServers(true);
    },
  });

  const count = (...states: string[]) =>
    sum(live, ({ samples }) => samples.filter(({ state }) => !states.includes(state)).length);
  const onSaved = (name: string) => {
    void queryClient.resetQueries({ queryKey: ['sampling', name] });
    const before = listedBefore.current.find((each) => each.name === name);
    listedBefore.current = queryClient.getQueryData(upstreamsQuery.queryKey) ?? [];
    const now = listedBefore.current.find((each) => each.name === name);
    if (!before && selected !== undefined && !view.column.recorded && name !== view.column.upstream)
      chooseServer(view, name);
    if (before && before.url !== now?.url)
      for (const column of setup.columns) if (column.upstream === name) changeServer(column, {});
  };
  return (
    <>
      <Tabs
        label="Columns"
        tabs={[
          { id: 'none', label: 'Prompt' },
          ...views.map(({ letter, name }, position) => ({ id: String(position), label: letter, title: name })),
        ]}
        value={String(selected ?? 'none')}
        onChange={(tab) => setParams({ column: tab === 'none' ? tab : Number(tab) }, 'replace')}
        aside={<CommandButton id="addColumn" icon={Plus} disabled={!canAdd} />}
      >
        <Scrolling label="Set-up">
          <FormName value={SHARED_FORM}>
            {selected !== undefined ? (
              <>
                <FormName value={view.column.id}>
                  <ColumnEditor key={view.column.id} view={view} setup={setup} />
                </FormName>
                <ModelFileSection setup={setup} view={view} />
              </>
            ) : (
              <Section title="Conversation" aside={<span className="small muted">for every column</span>}>
                <div className="stack">
                  <MessageEditor
                    key={opening}
                    body={setup.conversation}
                    form={chat.form}
                    setField={setInConversation}
                  />
                  <ParsedField
                    multiline
                    label="tools"
                    value={setup.conversation.tools}
                    check={aList}
                    onChange={(tools) => setInConversation(['tools'], tools)}
                  />
                </div>
              </Section>
            )}
          </FormName>
        </Scrolling>
      </Tabs>
      <div className="send-bar">
        {typo && <TypoNotice typo={typo} where={typoColumn && `Column ${typoColumn.letter}`} />}
        <div className="row padded">
          <SendButton label="Run all" send={live.length > 0 && !typo && runAll} stop={stop} />
          <Select
            aria-label="Samples for each column"
            value={String(setup.samples)}
            options={[...new Set([...SAMPLE_COUNTS, setup.samples])].map(
              (each) => [String(each), `${each} each`] as const,
            )}
            onChange={(samples) => changeSetup({ samples: Number(samples) })}
          />
          <span className="small muted clip" role="status">
            {stop
              ? `${count('waiting', 'streaming')} of ${count()} finished`
              : !live.length && 'No column has a server.'}
          </span>
        </div>
      </div>
      {editingServers && (
        <UpstreamsDialog
          start={{ name: view.column.upstream }}
          onSaved={onSaved}
          onClose={() => setEditingServers(false)}
        />
      )}
    </>
  );
}
