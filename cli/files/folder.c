#include "files/folder.h"

#include <string.h>

/* By name, so that a damaged picture is reported while a README is passed over. */
static bool is_image_name(const char *name)
{
    return g_regex_match_simple("^[^.].*\\.(png|jpe?g|jpe|jfif|tiff?|tf[28]|btf|webp|hei[cf]|avif|jxl|gif|"
                                "bmp|p[bgpn]m|jp2|exr|hdr|fits?|fts|fz|npy)$",
                                name, G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *cli_list_images(const char *folder, pel_error *err)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &failure);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (is_image_name(name) && !g_file_test(path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, compare_names);
    if (!dir)
        pel_fail(err, PEL_ERR_FILE, "%s", failure->message);
    else if (names->len == 0)
        pel_fail(err, PEL_ERR_FILE, "%s holds no images; folders inside it are not searched", folder);
    return names->len ? g_steal_pointer(&names) : NULL;
}
