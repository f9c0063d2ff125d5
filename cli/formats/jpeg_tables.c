#include "formats/jpeg_tables.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h> /* It needs stdio.h first. */

static void give_up(j_common_ptr decoder)
{
    longjmp(*(jmp_buf *)decoder->client_data, 1);
}

static void stay_silent(j_common_ptr decoder)
{
    (void)decoder;
}

static void copy_tables(pel_file_facts *facts, const struct jpeg_decompress_struct *decoder, bool turned)
{
    const jpeg_component_info *components = decoder->comp_info;
    const bool colour = decoder->jpeg_color_space == JCS_YCbCr;
    if (!colour && decoder->jpeg_color_space != JCS_GRAYSCALE)
        return;
    for (int c = 0; c <= colour; c++) {
        const int number = components[c].quant_tbl_no;
        const JQUANT_TBL *table =
            number >= 0 && number < NUM_QUANT_TBLS ? decoder->quant_tbl_ptrs[number] : NULL;
        for (size_t i = 0; table && i < DCTSIZE2; i++)
            facts->jpeg_tables[c][i] = table->quantval[turned ? i % DCTSIZE * DCTSIZE + i / DCTSIZE : i];
    }
    facts->jpeg_subsampled = colour && (components[1].h_samp_factor < components[0].h_samp_factor ||
                                        components[1].v_samp_factor < components[0].v_samp_factor);
}

void cli_jpeg_tables_read(pel_file_facts *facts, GBytes *file, bool turned)
{
    jmp_buf failed;
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors), .client_data = &failed};
    errors.error_exit = give_up;
    errors.output_message = stay_silent;
    if (setjmp(failed) == 0) {
        jpeg_create_decompress(&decoder);
        jpeg_mem_src(&decoder, g_bytes_get_data(file, NULL), g_bytes_get_size(file));
        jpeg_read_header(&decoder, TRUE);
        copy_tables(facts, &decoder, turned);
    }
    jpeg_destroy_decompress(&decoder);
}
