/* The images in a folder. */
#ifndef CLI_FILES_FOLDER_H
#define CLI_FILES_FOLDER_H

#include "pellucid/types.h"

#include <glib.h>

/* Their names, in natural order; NULL if there are none. Sidecars and hidden files are passed over. */
GPtrArray *cli_list_images(const char *folder, pel_error *err);

#endif
