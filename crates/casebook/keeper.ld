/* Sets the code that a keeper never runs apart from the rest. The kernel maps code in blocks, so
   mixing the two makes a keeper a third larger. A pattern that stops matching costs only memory. */
SECTIONS {
  .text.shared : {
    *(.text*core_store4mask* .text*core_store..mask* .text*core_store4text*)
    *(.text*core_store..short_id* .text*casebook4main* .text*casebook3cli3run*)
    *(.text*casebook..cli..run*)
  }
  .text.server : {
    *libsqlite3_sys*:*(.text*)
    *libring*:*(.text*)
    *(.text*casebook* .text*manager* .text*core_store* .text*thoughts* .text*chain_runs*)
    *(.text*recovery* .text*debug_ops8debugger* .text*debug_ops11investigate*)
    *(.text*debug_ops6mirror* .text*ZN8adapters* .text*rmcp* .text*clap* .text*schemars*)
    *(.text*toml* .text*sqlite* .text*num_bigint* .text*minijinja* .text*saphyr* .text*granit*)
    *(.text*regex* .text*jsonc* .text*tracing_subscriber* .text*postgres* .text*rustls*)
    *(.text*webpki* .text*hyper* .text*http* .text*quicksort* .text*drift4sort*)
  }
} INSERT BEFORE .text;
