#include "files/hyperstack.h"

#include "formats/npy.h"

/* The sides of the file's array. */
typedef struct outline {
    size_t shape[PEL_AXES + 3], count;
    char letters[PEL_AXES + 4];
} outline;

static void add_axis(outline *o, char letter, size_t size)
{
    o->letters[o->count] = letter;
    o->shape[o->count++] = size;
}

static void add_named_axes(outline *o, const cli_stack *stack)
{
    const cli_axis axes[] = {stack->frame, stack->slice, stack->channel};
    for (size_t stride = axes[0].size * axes[1].size * axes[2].size, round = 0; round < 3; round++)
        for (size_t i = 0; i < 3; i++)
            if (axes[i].size > 1 && axes[i].size * axes[i].stride == stride) {
                add_axis(o, PEL_AXIS_LETTERS[i], axes[i].size);
                stride = axes[i].stride;
            }
}

static outline outline_of(const cli_picture *first)
{
    const cli_stack *stack = first->metadata.stack;
    outline o = {0};
    size_t described = 1;
    for (size_t i = 0; stack && i < G_N_ELEMENTS(stack->unnamed); i++)
        described *= MAX(stack->unnamed[i].size, 1);
    if (stack && stack->named_axes) {
        add_named_axes(&o, stack);
    } else if (stack && stack->unnamed[0].size && described == stack->pages) {
        for (size_t i = G_N_ELEMENTS(stack->unnamed); i-- > 0;)
            if (stack->unnamed[i].size)
                add_axis(&o, '?', stack->unnamed[i].size);
    } else if (first->metadata.pages > 1) {
        add_axis(&o, '?', first->metadata.pages);
    }
    add_axis(&o, 'Y', first->image.height);
    add_axis(&o, 'X', first->image.width);
    if (first->image.channels > 1 || first->metadata.channel_axis)
        add_axis(&o, 'C', first->image.channels);
    return o;
}

/* Files leave out the axes of the size 1 that their users remember, so --axes may name more than the outline
 * has. That is clear only if the file's own names tell which they are. */
static outline widened(const outline *o, const char *axes)
{
    outline wide = {0};
    size_t taken = 0;
    for (; *axes; axes++)
        add_axis(&wide, *axes, *axes == o->letters[taken] ? o->shape[taken++] : 1);
    return taken == o->count ? wide : *o;
}

static outline squeezed(const outline *o)
{
    outline narrow = {0};
    for (size_t i = 0; i < o->count; i++)
        if (o->shape[i] > 1 || o->letters[i] != '?')
            add_axis(&narrow, o->letters[i], o->shape[i]);
    return narrow;
}

static pel_status refuse_axes(const outline *o, const char *axes, pel_error *err)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    for (size_t i = 0; i < o->count; i++)
        g_string_append_printf(shape, "%s%zu", i ? ", " : "", o->shape[i]);
    return pel_fail(err, PEL_ERR_SHAPE, "has the shape (%s), so --axes needs %zu letters, not %s", shape->str,
                    o->count, axes);
}

/* Where names are missing, all pages are one axis. A page's own channels beside a stack's count as columns.
 */
static outline with_own_names(outline o, const cli_picture *first)
{
    const bool samples = o.letters[o.count - 1] == 'C';
    if (o.letters[0] == '?') {
        o = (outline){{first->metadata.pages, first->image.height, first->image.width, first->image.channels},
                      3 + samples,
                      "ZYXC"};
        o.letters[o.count] = '\0';
    } else if (samples && strchr(o.letters, 'C') < o.letters + o.count - 1) {
        o.letters[--o.count] = '\0';
        o.shape[o.count - 1] *= first->image.channels;
    }
    return o;
}

static pel_status name_axes(cli_hyperstack *h, const char *axes, pel_error *err)
{
    outline o = outline_of(&h->first);
    if (axes && strlen(axes) != o.count)
        o = strlen(axes) > o.count ? widened(&o, axes) : squeezed(&o);
    if (axes && strlen(axes) != o.count)
        return refuse_axes(&o, axes, err);
    h->named = axes || squeezed(&o).letters[0] != '?';
    o = axes ? o : with_own_names(o, &h->first);
    g_strlcpy(h->axes, axes ? axes : o.letters, sizeof h->axes);
    memcpy(h->shape, o.shape, sizeof h->shape);
    if (pel_layout_of(&h->layout, h->axes, h->shape, o.count, err))
        return err->status;
    const pel_image *page = &h->first.image;
    const size_t pages = h->shape[0] * h->layout.strides[strcspn(PEL_AXIS_LETTERS, (char[]){h->axes[0], 0})] /
                         (page->height * page->width * page->channels);
    h->series = h->first.metadata.pages / pages;
    return PEL_OK;
}

/* So that kernels go to the right pages, and a new description of the file has the user's names. */
static void rename_pages(cli_stack *stack, const cli_hyperstack *h)
{
    const size_t page = h->first.image.height * h->first.image.width * h->first.image.channels;
    cli_axis *const axes[] = {&stack->frame, &stack->slice, &stack->channel};
    for (size_t i = 0; i < G_N_ELEMENTS(axes); i++)
        *axes[i] = h->layout.strides[i] >= page ? (cli_axis){h->layout.sizes[i], h->layout.strides[i] / page}
                                                : (cli_axis){1, 1};
    stack->named_axes = true;
}

pel_status cli_hyperstack_open(cli_hyperstack *h, cli_reader *reader, const char *axes, pel_error *err)
{
    *h = (cli_hyperstack){reader};
    if ((axes && cli_reader_take_as_pages(reader, g_str_has_suffix(axes, "YXC"), err)) ||
        cli_reader_get(&h->first, reader, 0, CLI_HEADER, err))
        return err->status;
    cli_metadata_clear(&h->first.metadata);
    if (name_axes(h, axes, err))
        return cli_blame(err, err->status, reader->path);
    if (axes && h->first.metadata.stack && cli_hyperstack_is_upright(h))
        rename_pages((cli_stack *)h->first.metadata.stack, h);
    return PEL_OK;
}

bool cli_hyperstack_is_upright(const cli_hyperstack *h)
{
    const bool samples = h->first.image.channels > 1 || h->first.metadata.channel_axis;
    return g_str_has_suffix(h->axes, samples ? "YXC" : "YX");
}

cli_hyperstack cli_hyperstack_cropped(const cli_hyperstack *h, pel_rect size)
{
    cli_hyperstack cropped = *h;
    if (!cli_hyperstack_is_upright(h))
        return cropped;
    cropped.first.image.height = cropped.shape[strcspn(h->axes, "Y")] = size.height;
    cropped.first.image.width = cropped.shape[strcspn(h->axes, "X")] = size.width;
    pel_layout_of(&cropped.layout, h->axes, cropped.shape, strlen(h->axes), NULL);
    return cropped;
}

pel_status cli_voxel_of(pel_voxel *voxel, const cli_hyperstack *h, pel_voxel stated, pel_error *err)
{
    const double *own = h->first.metadata.stack ? h->first.metadata.stack->voxel : (const double[3]){0};
    *voxel = (pel_voxel){stated.xy > 0 ? stated.xy : own[0], stated.z > 0 ? stated.z : own[2]};
    if (!(stated.xy > 0) && own[1] > 0 && fabs(own[1] - own[0]) > 0.01 * own[0])
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "has pixels of %g by %g micrometres, and a PSF needs square ones", own[0], own[1]);
    return PEL_OK;
}

size_t cli_volume_count(const cli_hyperstack *h)
{
    return h->series * h->layout.sizes[PEL_AXIS_T] * h->layout.sizes[PEL_AXIS_C];
}

size_t cli_volume_channel(const cli_hyperstack *h, size_t volume)
{
    return volume % h->layout.sizes[PEL_AXIS_C];
}

static size_t time_of(const cli_hyperstack *h, size_t volume)
{
    return volume / h->layout.sizes[PEL_AXIS_C] % h->layout.sizes[PEL_AXIS_T];
}

static pel_stretch stretch_of(const cli_hyperstack *h, size_t page, float *values)
{
    const size_t count = h->first.image.height * h->first.image.width * h->first.image.channels;
    return (pel_stretch){values, page % (h->first.metadata.pages / h->series) * count, count};
}

static bool meets(const pel_layout *layout, pel_stretch s, pel_axis axis, size_t index)
{
    return layout->strides[axis] < s.count || s.first / layout->strides[axis] % layout->sizes[axis] == index;
}

bool cli_page_holds(const cli_hyperstack *h, size_t page, size_t volume)
{
    const pel_stretch s = stretch_of(h, page, NULL);
    return page / (h->first.metadata.pages / h->series) == volume / (cli_volume_count(h) / h->series) &&
           meets(&h->layout, s, PEL_AXIS_T, time_of(h, volume)) &&
           meets(&h->layout, s, PEL_AXIS_C, cli_volume_channel(h, volume));
}

static pel_status gather_page(pel_image *out, const cli_hyperstack *h, size_t index, size_t volume,
                              pel_error *err)
{
    cli_picture page;
    if (cli_reader_get(&page, h->reader, index, CLI_VALUES, err))
        return err->status;
    const pel_image *a = &page.image, *b = &h->first.image;
    const bool alike = a->height == b->height && a->width == b->width && a->channels == b->channels &&
                       page.metadata.type == h->first.metadata.type;
    cli_picture_blank_out(&page);
    if (alike)
        pel_layout_gather(out, &h->layout, stretch_of(h, index, a->data), time_of(h, volume),
                          cli_volume_channel(h, volume));
    cli_picture_free(&page);
    return alike ? PEL_OK
                 : pel_fail(err, PEL_ERR_SHAPE,
                            "%s: page %zu has another size or type than the first, so they are no volume",
                            h->reader->path, index + 1);
}

pel_status cli_volume_read(pel_image *out, const cli_hyperstack *h, size_t volume, pel_error *err)
{
    *out = pel_layout_volume(&h->layout);
    out->depth = h->first.image.depth;
    if (h->first.image.alpha || (h->first.image.channels > 1 && h->layout.last != PEL_AXIS_C &&
                                 h->layout.sizes[h->layout.last] != h->first.image.channels))
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "%s: the pages of a volume cannot have opacity, nor colours beside its channels",
                        h->reader->path);
    if (pel_image_allocate(out, err))
        return cli_blame(err, err->status, h->reader->path);
    for (size_t page = 0; page < h->first.metadata.pages; page++)
        if (cli_page_holds(h, page, volume) && gather_page(out, h, page, volume, err))
            return err->status;
    return PEL_OK;
}

void cli_volume_to_page(pel_image *values, const cli_hyperstack *h, size_t page, const pel_image *image,
                        size_t volume)
{
    pel_layout_scatter(stretch_of(h, page, values->data), &h->layout, image, time_of(h, volume),
                       cli_volume_channel(h, volume));
}

/* ---- A volume of our own ---- */

static GArray *imagej_tags(const cli_stack *stack)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text,
                    "ImageJ=1.11a\nimages=%zu\nchannels=%zu\nslices=%zu\nhyperstack=true\nmode=grayscale\n",
                    stack->pages, stack->channel.size, stack->slice.size);
    if (stack->voxel[0] > 0)
        g_string_append(text, "unit=um\n");
    if (stack->voxel[0] > 0 && stack->voxel[2] > 0)
        g_string_append_printf(text, "spacing=%.9g\n", stack->voxel[2]);
    GArray *tags = cli_tiff_tags_copy(NULL);
    cli_tiff_text_set(tags, TIFFTAG_IMAGEDESCRIPTION, text->str);
    return tags;
}

pel_status cli_volume_write(cli_writer *writer, const char *path, const pel_image *image, pel_voxel voxel,
                            const char *record, pel_error *err)
{
    const size_t channels = image->channels, slices = MAX(image->slices, 1),
                 area = image->height * image->width;
    const cli_stack stack = {
        CLI_IMAGEJ,
        slices * channels,
        image->width,
        image->height,
        .named_axes = true,
        .channel = {channels, 1},
        .slice = {slices, channels},
        .frame = {1, slices * channels},
        .unnamed = {{channels > 1 ? channels : slices, 1}, {channels > 1 ? slices : 0, channels}},
        .voxel = {voxel.xy, voxel.xy, voxel.z}};
    g_autoptr(GArray) tags = imagej_tags(&stack);
    g_autofree float *values = g_new(float, area);
    cli_picture like = {
        {values, image->height, image->width, 1},
        {.type = CLI_F32, .pages = stack.pages, .array = true, .tiff_tags = tags, .stack = &stack}};
    if (voxel.xy > 0)
        like.metadata.resolution = (cli_resolution){1 / voxel.xy, 1 / voxel.xy};
    if (cli_writer_open(writer, path, &like, (cli_saving){0}, err))
        return err->status;
    for (size_t page = 0; page < stack.pages; page++) {
        for (size_t i = 0; i < area; i++)
            values[i] = image->data[(page / channels * area + i) * channels + page % channels];
        like.metadata.page = page;
        if (cli_writer_add(writer, &(cli_page){&like.image, &like.metadata, 0, 1, record, .quiet = true},
                           err))
            return err->status;
    }
    return PEL_OK;
}
