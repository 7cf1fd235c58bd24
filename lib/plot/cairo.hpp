#pragma once

#include <cairo.h>

#include "core/shared_library.hpp"

/// Cairo's functions, loaded when the first picture is drawn. Linked, Cairo and the window-system
/// libraries behind it would add a quarter to the start of every command.
namespace gpuproc::plot {

const SharedLibrary& cairo_library();

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define GPUPROC_CAIRO_FUNCTION(name)                                                 \
  constexpr auto name = [](auto... arguments) {                                      \
    static auto* const function = cairo_library().function<decltype(::name)>(#name); \
    return function(arguments...);                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

GPUPROC_CAIRO_FUNCTION(cairo_arc);
GPUPROC_CAIRO_FUNCTION(cairo_clip);
GPUPROC_CAIRO_FUNCTION(cairo_create);
GPUPROC_CAIRO_FUNCTION(cairo_destroy);
GPUPROC_CAIRO_FUNCTION(cairo_fill);
GPUPROC_CAIRO_FUNCTION(cairo_get_target);
GPUPROC_CAIRO_FUNCTION(cairo_image_surface_create);
GPUPROC_CAIRO_FUNCTION(cairo_image_surface_get_data);
GPUPROC_CAIRO_FUNCTION(cairo_image_surface_get_stride);
GPUPROC_CAIRO_FUNCTION(cairo_line_to);
GPUPROC_CAIRO_FUNCTION(cairo_move_to);
GPUPROC_CAIRO_FUNCTION(cairo_new_path);
GPUPROC_CAIRO_FUNCTION(cairo_paint);
GPUPROC_CAIRO_FUNCTION(cairo_rectangle);
GPUPROC_CAIRO_FUNCTION(cairo_restore);
GPUPROC_CAIRO_FUNCTION(cairo_rotate);
GPUPROC_CAIRO_FUNCTION(cairo_save);
GPUPROC_CAIRO_FUNCTION(cairo_scale);
GPUPROC_CAIRO_FUNCTION(cairo_select_font_face);
GPUPROC_CAIRO_FUNCTION(cairo_set_font_size);
GPUPROC_CAIRO_FUNCTION(cairo_set_line_cap);
GPUPROC_CAIRO_FUNCTION(cairo_set_line_join);
GPUPROC_CAIRO_FUNCTION(cairo_set_line_width);
GPUPROC_CAIRO_FUNCTION(cairo_set_source_rgb);
GPUPROC_CAIRO_FUNCTION(cairo_show_text);
GPUPROC_CAIRO_FUNCTION(cairo_status);
GPUPROC_CAIRO_FUNCTION(cairo_status_to_string);
GPUPROC_CAIRO_FUNCTION(cairo_stroke);
GPUPROC_CAIRO_FUNCTION(cairo_stroke_preserve);
GPUPROC_CAIRO_FUNCTION(cairo_surface_destroy);
GPUPROC_CAIRO_FUNCTION(cairo_surface_flush);
GPUPROC_CAIRO_FUNCTION(cairo_surface_mark_dirty);
GPUPROC_CAIRO_FUNCTION(cairo_text_extents);
GPUPROC_CAIRO_FUNCTION(cairo_text_path);
GPUPROC_CAIRO_FUNCTION(cairo_translate);

#undef GPUPROC_CAIRO_FUNCTION

}  // namespace gpuproc::plot
