/* The files are record.py's, saved by PyTorch and safetensors themselves. */
#include "support/check.h"

#include "models/config.h"
#include "models/formats.h"
#include "models/pickle.h"

#include <stdlib.h>

#define FILES TESTS_FOLDER "/models/files/"

static const char *const CHECKPOINTS[] = {FILES "zip2.pt", FILES "zip4.pt", FILES "legacy2.pt",
                                          FILES "legacy4.pt", FILES "plain.safetensors"};
static const float VALUES[] = {-2.5F, -1.5F, -0.5F, 0.5F, 1.5F, 2.5F};

static void assert_refused(const void *bytes, size_t size, const char *says)
{
    void *exact =
        memcpy(malloc(size + !size), bytes, size); /* So that a sanitizer sees any read past the end. */
    pel_weights *w;
    pel_error error = {0};
    pel_weights_parse(&w, exact, size, &error);
    if (w || !strstr(error.message, says))
        fail_msg("%zu bytes: wanted '%s', got '%s'", size, says, error.message);
    free(exact);
}

TEST(every_format_gives_the_same_floats)
{
    static const char *const names[] = {"f16", "bf16", "f32", "f64", "offset", "transposed", "parameter"};
    for (size_t i = 0; i < PEL_COUNT(CHECKPOINTS); i++) {
        pel_weights *w;
        assert_int_equal(pel_weights_open(&w, CHECKPOINTS[i], NULL), PEL_OK);
        assert_true(
            pel_weights_select(w, "f32")); /* The averaged copy, although it lies deeper than the other. */
        for (size_t k = 0; k < (strstr(CHECKPOINTS[i], ".safetensors") ? 4 : PEL_COUNT(names)); k++) {
            const float *values = pel_weights_floats(w, PEL_DIMS(2, 3, 1), "%s", names[k]);
            assert_non_null(values);
            assert_memory_equal(values, VALUES, sizeof VALUES);
        }
        assert_true(*pel_weights_floats(w, PEL_DIMS(1), "subnormal") == -0x1p-24F);
        assert_null(pel_weights_floats(w, PEL_DIMS(2, 3), "count"));
        assert_int_equal(pel_weights_check(w, NULL), PEL_ERR_UNSUPPORTED);
        pel_weights_close(w);
    }
}

TEST(a_file_cut_anywhere_is_refused)
{
    for (size_t i = 0; i < PEL_COUNT(CHECKPOINTS); i++) {
        pel_mapped_file file;
        assert_int_equal(pel_map_file(&file, CHECKPOINTS[i], NULL), PEL_OK);
        for (size_t size = 0; size < file.size; size += size < 32 || size + 32 > file.size ? 1 : 13)
            assert_refused(file.bytes, size, size < 32 ? "" : "truncated");
        pel_unmap_file(file);
    }
}

TEST(a_flipped_bit_in_a_zip_is_caught)
{
    pel_mapped_file file;
    assert_int_equal(pel_map_file(&file, FILES "zip2.pt", NULL), PEL_OK);
    char *copy = memcpy(malloc(file.size), file.bytes, file.size);
    *(char *)memmem(copy, file.size, VALUES, sizeof VALUES) ^= 1;
    assert_refused(copy, file.size, "CRC");
    free(copy);
    pel_unmap_file(file);
}

TEST(other_files_are_named_for_what_they_are)
{
    static const char *const files[][2] = {
        {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
        {"<!DOCTYPE html>", "web page"},
        {"\x89PNG\r\n\x1a\n and so on", "neither"},
        {"", "empty"},
    };
    for (size_t i = 0; i < PEL_COUNT(files); i++)
        assert_refused(files[i][0], strlen(files[i][0]), files[i][1]);
    pel_weights *w;
    pel_error error;
    assert_int_equal(pel_weights_open(&w, FILES "whole_module.pt", &error), PEL_ERR_UNSUPPORTED);
    assert_non_null(strstr(error.message, "state_dict()"));
    assert_int_equal(pel_weights_open(&w, FILES "absent.pt", &error), PEL_ERR_FILE);
    assert_int_equal(pel_weights_open(&w, FILES, &error), PEL_ERR_FILE);
}

/* A safetensors file of this header and the floats 1 and infinity. */
static size_t with_header(char *file, const char *header)
{
    const uint64_t size = strlen(header);
    memcpy(file, &size, 8);
    memcpy(stpcpy(file + 8, header), (const float[]){1, INFINITY}, 8);
    return 8 + size + 8;
}

TEST(a_wrong_safetensors_header_is_explained)
{
    static const char *const headers[][2] = {
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[3],\"data_offsets\":[0,8]}}", "shape of tensor \"a\""},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[-1,-2],\"data_offsets\":[0,8]}}", "shape of tensor \"a\""},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[4611686018427387906],\"data_offsets\":[0,8]}}",
         "shape of tensor \"a\""},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[3],\"data_offsets\":[0,12]}}", "truncated: tensor \"a\""},
        {"{\"\\u001b[2J\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[8,0]}}", "\"?[2J\" lacks"},
        {"{\"a\":1,\"a\":2}", "duplicate"},
        {"{}", "no tensors"},
    };
    char file[256];
    for (size_t i = 0; i < PEL_COUNT(headers); i++)
        assert_refused(file, with_header(file, headers[i][0]), headers[i][1]);
}

TEST(weights_must_be_finite_but_need_not_be_aligned)
{
    _Alignas(8) char file[256];
    const size_t size = with_header(file, "{\"a\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,4]},"
                                          "\"b\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[4,8]}}");
    assert_true(size % 4);
    pel_weights *w;
    pel_error error;
    assert_int_equal(pel_weights_parse(&w, file, size, NULL), PEL_OK);
    assert_true(*pel_weights_floats(w, PEL_DIMS(1), "a") == 1);
    assert_null(pel_weights_floats(w, PEL_DIMS(1), "b"));
    assert_int_equal(pel_weights_check(w, &error), PEL_ERR_FORMAT);
    assert_string_equal(error.message, "tensor \"b\" holds NaN or infinity");
    pel_weights_close(w);
}

TEST(later_settings_win)
{
    pel_weights *w;
    assert_int_equal(pel_weights_open(&w, FILES "plain.safetensors", NULL), PEL_OK);
    assert_int_equal(pel_config_integer(w, "size", 0, 0, 99), 12);
    const char *saved_by_notepad = "\xef\xbb\xbf{\"size\": 13, \"kind\": \"b\", \"note\": null}\r\n";
    pel_config_add(w, saved_by_notepad, strlen(saved_by_notepad), "a file");
    pel_config_override(w, "{\"kind\": \"bc\"}");
    assert_int_equal(pel_config_integer(w, "size", 0, 0, 99), 13);
    assert_int_equal(pel_config_choice(w, "kind", "a, b, bc"), 2);
    assert_string_equal(pel_config_text(w, "note", "none"), "none");
    pel_config_require_overrides_read(w);
    assert_true(pel_weights_ok(w));
    pel_weights_close(w);
}

#define BYTES(literal) literal, sizeof(literal) - 1
#define LEGACY_START "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N."
/* A view into storage "0", as Python 2 wrote it, given the pickles of its offset, shape and strides. */
#define TENSOR(view)                                                               \
    "ctorch._utils\n_rebuild_tensor_v2\n((U\x07storagectorch\nFloatStorage\nU\x01" \
    "0U\x03"                                                                       \
    "cpuK\x02NtQ" view "tR"
#define STORAGE_OF_1_AND_2 \
    "]U\x01"               \
    "0a.\x02\0\0\0\0\0\0\0\0\0\x80\x3f\0\0\0\x40"

TEST(python_2_gives_an_ordered_dict_its_items_as_pairs)
{
    pel_weights *w;
    assert_int_equal(pel_weights_parse(&w,
                                       BYTES(LEGACY_START "ccollections\nOrderedDict\n]](U\x01x" TENSOR(
                                           "K\1K\1\x85K\1\x85") "ea\x85R." STORAGE_OF_1_AND_2),
                                       NULL),
                     PEL_OK);
    assert_true(*pel_weights_floats(w, PEL_DIMS(1), "x") == 2);
    pel_weights_close(w);
}

TEST(a_view_stays_inside_its_storage)
{
    assert_refused(BYTES(LEGACY_START "}U\x01x" TENSOR("K\1K\2\x85K\1\x85") "s." STORAGE_OF_1_AND_2),
                   "\"x\" is larger than its data");
    assert_refused(
        BYTES(LEGACY_START "}U\x01x" TENSOR("K\0K\2\x85J\xff\xff\xff\xff\x85") "s." STORAGE_OF_1_AND_2),
        "\"x\" has no valid");

    /* With a stride of 0, one float can pose as a million. */
    pel_weights *w;
    assert_int_equal(
        pel_weights_parse(
            &w, BYTES(LEGACY_START "}U\x01x" TENSOR("K\0J\0\0\x10\0\x85K\0\x85") "s." STORAGE_OF_1_AND_2),
            NULL),
        PEL_OK);
    assert_null(pel_weights_floats(w, PEL_DIMS(1 << 20), "x"));
    assert_int_equal(pel_weights_check(w, NULL), PEL_ERR_LIMIT);
    pel_weights_close(w);
}

TEST(a_pickle_is_inert_and_bounded)
{
    pel_run run = pel_run_begin(1);
    size_t at = 0;
    const pel_object *call = pel_unpickle((const uint8_t *)BYTES("cos\nabort\n)R."), &at, &run);
    assert_true(pel_object_reads(pel_object_item(call, PEL_OBJECT_CALL, 0), "os.abort"));
    assert_run_succeeded(&run);

    assert_refused(BYTES(LEGACY_START "]q\0h\0a."), "nested more than"); /* A list that holds itself. */
    assert_refused(BYTES(LEGACY_START "Nr\xff\xff\xff\xff."), "memo index");
    assert_refused(BYTES(LEGACY_START "h\5."), "never stored");
    assert_refused(BYTES(LEGACY_START "(R."), "never made");
    assert_refused(BYTES(LEGACY_START "Nt."), "mark");

    /* Each tuple holds the one before it twice, which makes 2^30 paths to the first. */
    char doubling[256] = LEGACY_START "N";
    for (int i = 0; i < 30; i++)
        strncat(doubling, "q\1h\1\x86", 6);
    strncat(doubling, ".", 2);
    assert_refused(doubling, strlen(doubling), "entries");

    const size_t size = PEL_MAX_PICKLE_STEPS + 100;
    char *endless = memset(malloc(size), 'N', size);
    assert_refused(memcpy(endless, BYTES(LEGACY_START)), size, "steps");
    free(endless);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_same_floats),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(a_flipped_bit_in_a_zip_is_caught),
        cmocka_unit_test(other_files_are_named_for_what_they_are),
        cmocka_unit_test(a_wrong_safetensors_header_is_explained),
        cmocka_unit_test(weights_must_be_finite_but_need_not_be_aligned),
        cmocka_unit_test(later_settings_win),
        cmocka_unit_test(python_2_gives_an_ordered_dict_its_items_as_pairs),
        cmocka_unit_test(a_view_stays_inside_its_storage),
        cmocka_unit_test(a_pickle_is_inert_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
