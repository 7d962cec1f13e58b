#ifndef KT_HTML_SECTION_H
#define KT_HTML_SECTION_H

#include "report/prose.h"
#include "report/table.h"

/* A JSON document for the page: the JSON format, within a limit of size. It differs thus:
 *  - A name is its brief form, and the whole one follows as KEY_full if that is another.
 *  - Long texts are cut, and so are long tables. KEY_count tells how many rows there were.
 *  - KEY_columns has each column's key and type, and its title in the first and the last row.
 *  - A table with no key gets the key `rows`. */
struct kt_section;

struct kt_section *kt_section_create(size_t most_table_bytes, size_t most_text_bytes);
void kt_section_destroy(struct kt_section *section);

/* It must not be finished. */
struct kt_output *kt_section_borrow_output(struct kt_section *section);

/* Ends the document, and writes it as a script element with this id. */
void kt_section_write(struct kt_section *section, const char *id, FILE *file);

/* For such an element whose JSON holds no text. */
#define KT_SECTION_START "<script type=\"application/json\" id=\"%s-data\">"
#define KT_SECTION_END "</script>\n"

#endif /* KT_HTML_SECTION_H */
