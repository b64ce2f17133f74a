//! Tests of `clinfit-report`, which parse its output with independent parsers.

mod document_formats;
mod file_output;
mod labels;
mod samples;
mod svg_figures;
mod word_documents;

/// Text that is markup in at least one output format, or is not ASCII.
const MARKUP_SAMPLES: [&str; 14] = [
    "<script>alert(1)</script>",
    "]]> & &amp; \"quoted\" 'too'",
    "a|b \\| `code` \\",
    "[link](target) ![image](target) <b>",
    "*bold* _under_ ~~gone~~ $x$ a_b_c",
    "# heading #",
    "- item",
    "12. item",
    "---",
    "> quote",
    "{{ title }} {% if %}",
    "=1+1",
    "<0.001 mg",
    "併用療法",
];
