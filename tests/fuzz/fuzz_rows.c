/* An input is a row of an evaluation folder, as another release or an editor may have left it. Tables must
 * come of it, or of the rest if it is damaged. */
#include "evaluate/tables.h"
#include "files/output.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *folder = g_getenv("FUZZ_FOLDER");
    g_assert(folder);
    g_autofree char *row = g_build_filename(folder, "rows/task/method/image.json", NULL);
    cli_make_folder_for(row, &(pel_error){0});
    g_file_set_contents_full(row, (const char *)bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666, NULL);
    pel_error error;
    const pel_status status = cli_write_tables(folder, "", &error);
    g_assert(status == PEL_OK);
    return 0;
}
