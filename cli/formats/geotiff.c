/* Map coordinates under a crop and a change of scale, after OGC GeoTIFF 1.1 and GDAL's tag for RPC models. */
#include "formats/tiff_tags.h"

static double *numbers_of(const GArray *tags, uint32_t id, size_t least_count)
{
    const cli_tiff_tag *tag = cli_tiff_tag_find(tags, id);
    return tag && tag->count >= least_count ? tag->values : NULL;
}

bool cli_is_geotiff(const GArray *tags)
{
    return cli_tiff_tag_find(tags, CLI_TAG_GEO_KEYS) || numbers_of(tags, CLI_TAG_TIE_POINTS, 1) ||
           numbers_of(tags, CLI_TAG_TRANSFORMATION, 1) || numbers_of(tags, CLI_TAG_RPC, 1);
}

/* Raster coordinates start at the first pixel's corner, unless a key puts them at its centre. */
static double origin_within_pixel(const GArray *tags)
{
    enum { RASTER_TYPE = 1025, PIXEL_IS_POINT = 2 };
    const cli_tiff_tag *directory = cli_tiff_tag_find(tags, CLI_TAG_GEO_KEYS);
    for (size_t i = 4; directory && i + 4 <= directory->count; i += 4) {
        const uint16_t *key = (const uint16_t *)directory->values + i; /* Its id, place, count and value. */
        if (key[0] == RASTER_TYPE && key[3] == PIXEL_IS_POINT)
            return 0.5;
    }
    return 0;
}

/* One axis: old = new / zoom + shift, in raster coordinates. */
typedef struct axis_move {
    double zoom, shift;
} axis_move;

static axis_move axis_move_of(const cli_move *move, int axis, double origin)
{
    const double zoom = cli_zoom(move);
    return (axis_move){zoom, (double)(axis ? move->crop.y : move->crop.x) + origin / zoom - origin};
}

/* A tie point is I, J, K in the raster, then X, Y, Z on the map, whose Y runs upwards. */
static void move_tie_points(GArray *tags, int axis, axis_move m)
{
    double *scale = numbers_of(tags, CLI_TAG_PIXEL_SCALE, 2),
           *points = numbers_of(tags, CLI_TAG_TIE_POINTS, 6);
    const size_t count = points ? cli_tiff_tag_find(tags, CLI_TAG_TIE_POINTS)->count / 6 : 0;
    for (size_t i = 0; i < count; i++) {
        double *raster = &points[6 * i + axis], *map = raster + 3;
        if (scale && count == 1)
            *map += (axis ? -1 : 1) * scale[axis] * (*raster / m.zoom + m.shift - *raster);
        else
            *raster = (*raster - m.shift) * m.zoom;
    }
    if (scale)
        scale[axis] /= m.zoom;
}

static void move_matrix(GArray *tags, int axis, axis_move m)
{
    double *matrix = numbers_of(tags, CLI_TAG_TRANSFORMATION, 16);
    for (size_t row = 0; matrix && row < 3; row++) {
        matrix[4 * row + 3] += matrix[4 * row + axis] * m.shift;
        matrix[4 * row + axis] /= m.zoom;
    }
}

static void move_camera_model(GArray *tags, int axis, axis_move m)
{
    enum { SAMPLE_OFFSET = 3, SAMPLE_SCALE = 8, COUNT = 92 }; /* Each comes after that of the lines. */
    double *model = numbers_of(tags, CLI_TAG_RPC, COUNT);
    if (model) {
        model[SAMPLE_OFFSET - axis] = (model[SAMPLE_OFFSET - axis] - m.shift) * m.zoom;
        model[SAMPLE_SCALE - axis] *= m.zoom;
    }
}

void cli_geotiff_move(GArray *tags, const cli_move *move)
{
    for (int axis = 0; axis < 2 && cli_moves(move); axis++) {
        const axis_move m = axis_move_of(move, axis, origin_within_pixel(tags));
        move_tie_points(tags, axis, m);
        move_matrix(tags, axis, m);
        move_camera_model(tags, axis, axis_move_of(move, axis, 0.5));
    }
}
