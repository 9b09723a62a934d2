records_needs = [source_dep, codecs_dep, plan_dep]

records_dep = declare_dependency(
  link_with: static_library('records',
    'binary_content.cpp', 'csv_row_reader.cpp', 'csv_scanner.cpp', 'disk_prefetcher.cpp', 'document_detector.cpp',
    'feed.cpp', 'fetch_round.cpp', 'mate_tracker.cpp', 'member.cpp', 'member_text.cpp', 'members.cpp',
    'opening.cpp', 'piece_records.cpp', 'record_finder.cpp', 'record_labeler.cpp', 'record_stream.cpp',
    'scanner.cpp', 'seekable_records.cpp', 'shared_header.cpp', 'small_fetch.cpp', 'source_cuts.cpp',
    'table.cpp', 'table_header.cpp', 'text_cache.cpp',
    dependencies: records_needs),
  dependencies: records_needs,
)
