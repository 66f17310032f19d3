const TESTS = '\\.test\\.ts$|^src/testing/';

const forbid = (name, from, to) => ({ name, severity: 'error', from: { path: from, pathNot: TESTS }, to });

/** Each folder of core may import only those before it, types included. */
const CORE_ORDER = [
  'support',
  'links',
  'tokenizer',
  'template',
  'trace',
  'text',
  'sampling',
  'protocols',
  'engines',
  'probe',
  'defaults',
  'compare',
  'recordings',
  'replay',
  'formats',
  'checks',
  'runs',
  'export',
  'audit',
];

module.exports = {
  forbidden: [
    forbid('core-imports-only-core', '^src/core/', { path: '^src/(?!core/)' }),
    forbid('core-folders-are-listed', `^src/core/(?!(${CORE_ORDER.join('|')})/)`, {}),
    ...CORE_ORDER.map((folder, rank) =>
      forbid(`core-order-${folder}`, `^src/core/${folder}/`, {
        path: '^src/core/',
        pathNot: `^src/core/(${CORE_ORDER.slice(0, rank + 1).join('|')})/`,
      }),
    ),
    forbid('core-has-no-node', '^src/core/', { dependencyTypes: ['core'] }),
    forbid('core-has-no-ui-or-server-library', '^src/core/', {
      path: '^node_modules/',
      pathNot:
        '^node_modules/(@cfworker|@huggingface|@zip.js|zod|smol-toml|diff|fflate|fzstd|hyparquet|hyparquet-writer|re2js)/',
    }),
    forbid('server-imports-core', '^src/server/', { path: '^src/(cli|web)/' }),
    forbid('cli-imports-server-and-core', '^src/cli/', { path: '^src/web/' }),
    forbid('web-takes-only-types-from-the-server', '^src/web/', {
      path: '^src/(cli|server)/',
      dependencyTypesNot: ['type-only'],
    }),
    forbid('web-has-no-node', '^src/web/', { dependencyTypes: ['core'] }),
    forbid('features-stay-apart', '^src/web/features/([^/]+)/', {
      path: '^src/web/(app|features)/',
      pathNot: '^src/web/features/$1/',
    }),
    forbid('components-sit-below-features', '^src/web/components/', { path: '^src/web/(app|features)/' }),
    forbid('data-sits-below-components', '^src/web/data/', { path: '^src/web/(app|features|components)/' }),
    forbid('ui-knows-no-domain', '^src/web/ui/', { path: '^src/', pathNot: '^src/(web/ui|core/support)/' }),
    forbid('test-helpers-stay-in-tests', '^src/', { path: '^src/testing/' }),
    forbid('no-cycles', '^src/', { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } }),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'default'] },
  },
};
