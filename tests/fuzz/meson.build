# libFuzzer comes with Clang. The script `run` sets up a build that has it.
if cc.get_id() == 'clang'
  fuzz_targets = {
    'dataset': [dataset_sources, json_sources],
    'model': [],
    'spec': json_sources,
    'sweep': json_sources,
  }
  foreach name, sources : fuzz_targets
    executable(
      'fuzz_' + name,
      'fuzz_' + name + '.c',
      sources,
      dependencies: [engine, cjson, libcsv],
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endforeach
endif
