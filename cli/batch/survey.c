#include "batch/survey.h"

#include "files/memory_check.h"

/* So many kernels may be those of as many dyes, whatever they look like. */
enum { FEW_KERNELS = 4 };

/* ---- The kernel's file ---- */

bool cli_kernel_is_deep(const char *path)
{
    g_auto(cli_reader) reader = {0};
    cli_picture header;
    pel_error err;
    if (cli_reader_open(&reader, path, &err) || cli_reader_take_as_pages(&reader, false, &err) ||
        cli_reader_get(&header, &reader, 0, CLI_HEADER, &err))
        return false;
    const bool deep = header.metadata.pages > 1;
    cli_picture_free(&header);
    return deep;
}

/* How the pages' peaks go. */
typedef enum focus {
    NO_FOCUS, /* The highest is at an end. */
    SOME_FOCUS,
    CLEAR_FOCUS, /* Many pages, which fall to half of it or less towards both ends. */
} focus;

static focus focus_of(const pel_image *psf)
{
    const size_t area = psf->height * psf->width, last = psf->slices - 1;
    g_autofree float *heights = g_new(float, psf->slices);
    size_t best = 0;
    float floor = INFINITY;
    for (size_t z = 0; z <= last; z++) {
        heights[z] = -INFINITY;
        for (size_t i = z * area; i < (z + 1) * area; i++) {
            heights[z] = fmaxf(heights[z], psf->data[i]);
            floor = fminf(floor, psf->data[i]);
        }
        best = heights[z] > heights[best] ? z : best;
    }
    const bool wrapped = best == 0 && psf->data[0] == heights[0] && area > 1; /* Laid out for an FFT. */
    const float ends = wrapped ? heights[psf->slices / 2] : fmaxf(heights[0], heights[last]);
    if (!(ends < heights[best]))
        return NO_FOCUS;
    double climb = 0; /* Twice the peak for a single hill, and more for kernels that are unrelated. */
    for (size_t z = 0; z <= last; z++)
        climb += fabsf(heights[z] - heights[(z + 1) % psf->slices]);
    const double peak = heights[best] - floor;
    return psf->slices > FEW_KERNELS && ends - floor <= peak / 2 && climb <= 2.5 * peak ? CLEAR_FOCUS
                                                                                        : SOME_FOCUS;
}

/* The axes of a PSF that names none: those of the input in their order, less the time. */
static char *axes_like(const cli_hyperstack *input, size_t count)
{
    GString *axes = g_string_new(NULL);
    for (const char *letter = input->axes; *letter; letter++)
        if (*letter != 'T' && (*letter != 'C' || count > 3))
            g_string_append_c(axes, *letter);
    if (axes->len != count)
        g_string_assign(axes, count > 3 ? "ZCYX" : "ZYX");
    return g_string_free(axes, FALSE);
}

/* An array of three axes was always rows, columns and a kernel for each channel. */
static bool is_array_of_channels(const cli_hyperstack *psf, const cli_hyperstack *input)
{
    const pel_image *page = &psf->first.image;
    const size_t *sizes = input->layout.sizes;
    if (!psf->first.metadata.array || psf->first.metadata.stack->unnamed[1].size)
        return false;
    const bool deep_input = input->named && sizes[PEL_AXIS_Z] > 1;
    return page->width == sizes[PEL_AXIS_C] ||
           (page->width <= FEW_KERNELS && cli_hyperstack_is_upright(input)) ||
           (!deep_input && page->width != page->height);
}

static pel_status read_psfs(cli_survey *s, const cli_hyperstack *psf, pel_error *err)
{
    cli_picture all = psf->first;
    all.image.slices = psf->first.metadata.pages;
    if (cli_blame(err, cli_check_memory(&all, NULL, NULL, err), psf->reader->path))
        return err->status;
    s->psf_count = psf->layout.sizes[PEL_AXIS_C];
    s->psfs = g_new0(pel_image, s->psf_count);
    for (size_t c = 0; c < s->psf_count; c++)
        if (cli_volume_read(&s->psfs[c], psf, c, err))
            return err->status;
    cli_voxel_of(&s->psf_voxel, psf, (pel_voxel){0}, &(pel_error){0});
    return PEL_OK;
}

static void drop_psfs(cli_survey *s)
{
    while (s->psf_count > 0)
        pel_image_free(&s->psfs[--s->psf_count]);
    g_clear_pointer(&s->psfs, g_free);
}

typedef enum meaning { KERNEL_FOR_EACH, ONE_PSF, UNCLEAR } meaning;

/* Of a file with one axis of pages. `marked` is that axis' letter, or 0 if it has none. */
static meaning meaning_of(const cli_hyperstack *input, bool stated, size_t pages, char marked, focus seen)
{
    const size_t *sizes = input->layout.sizes, own_pages = input->first.metadata.pages;
    const bool plainly_psf = marked == 'Z' ? seen != NO_FOCUS || pages > FEW_KERNELS : seen == CLEAR_FOCUS;
    const bool few_or_flat = pages <= FEW_KERNELS || seen == NO_FOCUS;
    if (!input->named && own_pages > 1) {
        const bool one_axis =
            !input->first.metadata.stack || input->first.metadata.stack->unnamed[1].size <= 1;
        if (plainly_psf)
            return one_axis && (!marked || marked == 'Z') ? ONE_PSF : UNCLEAR;
        return seen == NO_FOCUS || marked ? KERNEL_FOR_EACH : UNCLEAR;
    }
    if (pages == sizes[PEL_AXIS_C] && few_or_flat && !(plainly_psf && sizes[PEL_AXIS_Z] > 1))
        return KERNEL_FOR_EACH;
    if (sizes[PEL_AXIS_Z] > 1)
        return stated || plainly_psf || (!marked && seen != NO_FOCUS) ? ONE_PSF : UNCLEAR;
    if (pages == own_pages || pages == sizes[PEL_AXIS_C])
        return stated || !plainly_psf ? KERNEL_FOR_EACH : UNCLEAR;
    return plainly_psf ? ONE_PSF : KERNEL_FOR_EACH;
}

static pel_status interpret(meaning *m, cli_survey *s, cli_reader *reader, bool stated, pel_error *err)
{
    cli_hyperstack psf;
    *m = KERNEL_FOR_EACH;
    if (cli_reader_take_as_pages(reader, false, err) || cli_hyperstack_open(&psf, reader, NULL, err))
        return err->status;
    if (is_array_of_channels(&psf, &s->input))
        return PEL_OK;
    const size_t pages = psf.first.metadata.pages;
    const cli_stack *stack = psf.first.metadata.stack;
    const bool several_axes = psf.named
                                  ? psf.layout.sizes[PEL_AXIS_Z] > 1 && psf.layout.sizes[PEL_AXIS_Z] < pages
                                  : stack && stack->unnamed[0].size > 1 && stack->unnamed[1].size > 1;
    const char marked = (char)(psf.named ? psf.axes[0] : '\0');
    const size_t count = 3 + (several_axes || psf.first.image.channels > 1);
    g_autofree char *axes = psf.first.image.channels > 1 && cli_hyperstack_is_upright(&s->input)
                                ? g_strdup("ZYXC")
                                : axes_like(&s->input, count);
    if ((!(psf.named && several_axes) && marked != 'Z' && cli_hyperstack_open(&psf, reader, axes, err)) ||
        read_psfs(s, &psf, err))
        return err->status;
    *m = count > 3 ? ONE_PSF : meaning_of(&s->input, stated, pages, marked, focus_of(&s->psfs[0]));
    return PEL_OK;
}

static pel_status take_deep_kernel(cli_survey *s, const char *path, bool stated, pel_error *err)
{
    g_auto(cli_reader) reader = {0};
    const char *input = s->input.reader->path;
    const size_t channels = s->input.layout.sizes[PEL_AXIS_C];
    meaning m;
    if (cli_reader_open(&reader, path, err) || interpret(&m, s, &reader, stated, err))
        return err->status;
    if (m == UNCLEAR)
        return pel_fail(
            err, PEL_ERR_SHAPE,
            "%s, for %s: its pages could be the slices of one PSF, or a kernel for each page; say what "
            "the image's pages are, with --axes ZYX for a volume, or --axes TYX or CYX",
            path, input);
    if (m == KERNEL_FOR_EACH) {
        drop_psfs(s);
        return cli_kernel_read(&s->kernels, &s->from_pages, path, err);
    }
    if (s->psf_count > 1 && s->psf_count != channels)
        return pel_fail(err, PEL_ERR_SHAPE,
                        "%s, for %s: holds the PSFs of %zu channels, but the image has %zu%s", path, input,
                        s->psf_count, channels, s->input.named ? "" : "; name its axes with --axes");
    return PEL_OK;
}

/* ---- The whole ---- */

/* A distance between slices says that the pages are slices. */
static pel_status check_optics(const cli_survey *s, const pel_problem *given, pel_error *err)
{
    const cli_hyperstack *input = &s->input;
    const cli_stack *stack = input->first.metadata.stack;
    const double *wavelengths = given->blur.optics.wavelengths;
    size_t count = 0;
    while (count < PEL_MAX_WAVELENGTHS && wavelengths[count] > 0)
        count++;
    pel_voxel voxel;
    if (cli_voxel_of(&voxel, input, given->voxel, err))
        return err->status;
    if (!input->named && (!(voxel.z > 0) || (stack && stack->unnamed[1].size > 1)))
        return pel_fail(err, PEL_ERR_SHAPE,
                        "does not say what its %zu pages are; state that with --axes, such as ZYX "
                        "for a volume, and the size of a voxel with --voxel XY,Z",
                        input->first.metadata.pages);
    if (count > 1 && count != input->layout.sizes[PEL_AXIS_C])
        return pel_fail(err, PEL_ERR_SHAPE, "has %zu channels, but --blur has %zu wavelengths",
                        input->layout.sizes[PEL_AXIS_C], count);
    const bool many_channels = input->layout.sizes[PEL_AXIS_C] > PEL_MAX_WAVELENGTHS;
    if (input->layout.sizes[PEL_AXIS_Z] == 1 && given->voxel.z > 0 && many_channels && stack &&
        stack->dialect == CLI_IMAGEJ)
        return pel_fail(
            err, PEL_ERR_SHAPE,
            "says that its pages are channels, but --voxel has a depth; state its axes with --axes");
    return PEL_OK;
}

static double emission_of(const cli_hyperstack *input, size_t channel)
{
    const cli_stack *stack = input->first.metadata.stack;
    return stack && stack->channels && channel < stack->channels->len
               ? g_array_index(stack->channels, cli_channel, channel).emission
               : 0;
}

static void note_wavelengths(cli_survey *s, const pel_optics *given)
{
    const size_t channels = s->input.layout.sizes[PEL_AXIS_C];
    if (channels == 1 || given->wavelengths[1] > 0 || !(given->wavelengths[0] > 0))
        return;
    cli_note(
        &s->notes,
        emission_of(&s->input, 0) > 0
            ? "each of its %zu channels takes the wavelength that the file gives it"
            : "its %zu channels share one wavelength; give each its own as in widefield:1.4,461+525,1.515",
        channels);
}

pel_status cli_survey_input(cli_survey *s, cli_reader *reader, const cli_arguments *args, const char *axes,
                            pel_error *err)
{
    const pel_problem *given = &args->options.problem;
    const bool optical = pel_blur_is_optical(&given->blur),
               deep = args->kernel_path && !given->blur.kernel.data;
    *s = (cli_survey){0};
    if (!axes && !optical && !deep)
        return PEL_OK;
    if (cli_hyperstack_open(&s->input, reader, axes, err) ||
        (deep && take_deep_kernel(s, args->kernel_path, axes, err)) ||
        (optical && cli_blame(err, check_optics(s, given, err), reader->path)))
        return err->status;
    s->as_volumes = (optical || s->psfs) && s->input.layout.sizes[PEL_AXIS_Z] > 1;
    if (!cli_hyperstack_is_upright(&s->input) && (!s->as_volumes || given->crop.width))
        return pel_fail(
            err, PEL_ERR_UNSUPPORTED,
            "%s: axes that do not end in YX or YXC are only for whole volumes, with a PSF that has slices",
            reader->path);
    if (s->psf_count > 1 && !s->as_volumes && s->input.first.image.channels > 1)
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "%s: PSFs with slices for several channels need those as pages, not as colours",
                        reader->path);
    if (s->as_volumes && !s->input.named)
        cli_note(&s->notes, "took its %zu pages for the slices of one volume; --axes says otherwise",
                 s->input.first.metadata.pages);
    cli_stack *stack = (cli_stack *)s->input.first.metadata.stack;
    if (stack && given->voxel.xy > 0) { /* For a new description of the file. */
        stack->voxel[0] = stack->voxel[1] = given->voxel.xy;
        stack->voxel[2] = given->voxel.z > 0 ? given->voxel.z : stack->voxel[2];
    }
    if (optical)
        note_wavelengths(s, &given->blur.optics);
    return PEL_OK;
}

void cli_survey_free(cli_survey *s)
{
    drop_psfs(s);
    pel_image_free(&s->kernels);
}

/* One stated wavelength cannot be right for channels that have their own. */
static void complete_optics(pel_optics *o, const cli_hyperstack *input, size_t channel)
{
    const cli_stack *stack = input->first.metadata.stack;
    const double own = emission_of(input, channel);
    const bool listed = o->wavelengths[1] > 0,
               prefer_own = own > 0 && (input->layout.sizes[PEL_AXIS_C] > 1 || !(o->wavelengths[0] > 0));
    const double wavelength = listed ? o->wavelengths[channel] : prefer_own ? own : o->wavelengths[0];
    *o = (pel_optics){o->aperture > 0 || !stack ? o->aperture : stack->aperture,
                      {wavelength},
                      o->index > 0 || !stack ? o->index : stack->index,
                      o->pinhole};
}

void cli_survey_complete(pel_problem *problem, const cli_survey *s, size_t channel)
{
    pel_blur *blur = &problem->blur;
    if (s->kernels.data)
        blur->kernel = s->kernels;
    if (s->psfs) {
        blur->kernel = s->psfs[channel % s->psf_count];
        blur->voxel = s->psf_voxel;
    }
    if (s->psfs || pel_blur_is_optical(blur))
        cli_voxel_of(&problem->voxel, &s->input, problem->voxel, &(pel_error){0});
    const bool colours_together =
        !s->as_volumes && s->input.first.image.channels > 1 && blur->optics.wavelengths[1] > 0;
    if (pel_blur_is_optical(blur) && !colours_together)
        complete_optics(&blur->optics, &s->input, channel);
}
