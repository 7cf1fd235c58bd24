#include "plot/figure.hpp"

#include <fcntl.h>

#include <cmath>
#include <numbers>

#include "core/text.hpp"
#include "io/posix_file.hpp"
#include "plot/cairo.hpp"
#include "plot/png.hpp"

namespace gpuproc::plot {
namespace {

constexpr double kTop = 104;
constexpr double kLeftMargin = 150;
constexpr double kRightMargin = 210;
constexpr double kAxisHeight = 84;
constexpr double kLeastPageWidth = 900;
constexpr double kEdge = 24;
constexpr double kTickLength = 7;
constexpr double kKeyLine = 28;
constexpr double kKeySize = 17;
constexpr double kMostKeyLines = 6;

using Surface = std::unique_ptr<cairo_surface_t, void (*)(cairo_surface_t*)>;

Surface make_surface(double width, double height) {
  return {cairo_image_surface_create(CAIRO_FORMAT_RGB24, static_cast<int>(width),
                                     static_cast<int>(height)),
          cairo_surface_destroy};
}

/// Cairo draws nothing more after text that is not UTF-8, which a file's name need not be.
std::string drawable(const std::string& text) {
  std::string shown = printable(text);
  cairo_t* trial = cairo_create(make_surface(1, 1).get());
  cairo_show_text(trial, shown.c_str());
  if (cairo_status(trial) != CAIRO_STATUS_SUCCESS) {
    std::replace_if(
        shown.begin(), shown.end(), [](unsigned char c) { return c > 127; }, '?');
  }
  cairo_destroy(trial);
  return shown;
}

std::uint32_t packed(Colour colour) {
  const auto byte = [](double level) { return static_cast<std::uint32_t>(level * 510 + 1) / 2; };
  return byte(colour.red) << 16U | byte(colour.green) << 8U | byte(colour.blue);
}

}  // namespace

Figure::Figure(Frame frame)
    : frame_(std::move(frame)),
      width_(static_cast<double>(frame_.pixels.columns)),
      height_(static_cast<double>(frame_.pixels.rows)),
      page_width_(std::max(kLeastPageWidth, kLeftMargin + width_ + kRightMargin)),
      cairo_(cairo_create(make_surface(page_width_, page_height()).get()), cairo_destroy) {
  left_ = std::floor(kLeftMargin + (page_width_ - kLeftMargin - width_ - kRightMargin) / 2);
  key_ = {page_width_, kTop + height_ + kAxisHeight - kKeyLine / 2};
  set_colour(kPaper);
  cairo_paint(cairo_.get());
}

double Figure::page_height() const {
  return kTop + height_ + kAxisHeight + kMostKeyLines * kKeyLine;
}

Point Figure::on_page(Point point) const {
  return {left_ + point.x * width_, kTop + (frame_.y_down ? point.y : 1 - point.y) * height_};
}

void Figure::set_colour(Colour colour) {
  cairo_set_source_rgb(cairo_.get(), colour.red, colour.green, colour.blue);
}

double Figure::text_width(const std::string& text, const TextStyle& style) const {
  cairo_select_font_face(cairo_.get(), "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                         style.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
  cairo_set_font_size(cairo_.get(), style.size);
  cairo_text_extents_t extents{};
  cairo_text_extents(cairo_.get(), drawable(text).c_str(), &extents);
  return extents.x_advance;
}

void Figure::write(Point at, const std::string& text, const TextStyle& style) {
  cairo_t* cairo = cairo_.get();
  const double width = text_width(text, style);
  const double shrink = width > style.room ? style.room / width : 1;
  cairo_save(cairo);
  cairo_translate(cairo, at.x, at.y);
  if (style.upright) cairo_rotate(cairo, -std::numbers::pi / 2);
  cairo_scale(cairo, shrink, shrink);
  cairo_move_to(cairo, -width * style.anchor, 0.36 * style.size);
  cairo_text_path(cairo, drawable(text).c_str());
  if (style.rim) {
    set_colour(kPaper);
    cairo_set_line_width(cairo, 4);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    cairo_stroke_preserve(cairo);
  }
  set_colour(style.colour);
  cairo_fill(cairo);
  cairo_restore(cairo);
}

void Figure::cells(Extent grid, ThreadPool& pool, const CellColour& colour_of) {
  constexpr Index kRowsAtOnce = 32;
  cairo_surface_t* page = cairo_get_target(cairo_.get());
  cairo_surface_flush(page);
  unsigned char* data = cairo_image_surface_get_data(page);
  if (data == nullptr) return;  // save() reports why.
  const Index stride = cairo_image_surface_get_stride(page);
  const Extent size = frame_.pixels;
  std::vector<Index> column_at(size.columns);
  for (Index x = 0; x < size.columns; ++x) column_at[x] = x * grid.columns / size.columns;
  pool.for_each_piece(size.rows, kRowsAtOnce, [&](Range some) {
    std::vector<std::optional<std::uint32_t>> colours(grid.columns);
    for (Index y = some.begin, last_row = -1; y < some.end; ++y) {
      const Index row = (frame_.y_down ? y : size.rows - 1 - y) * grid.rows / size.rows;
      for (Index column = 0; row != last_row && column < grid.columns; ++column) {
        const std::optional<Colour> colour = colour_of(row, column);
        colours[column] = colour ? std::optional(packed(*colour)) : std::nullopt;
      }
      last_row = row;
      auto* pixels =
          reinterpret_cast<std::uint32_t*>(data + (static_cast<Index>(kTop) + y) * stride) +
          static_cast<Index>(left_);
      for (Index x = 0; x < size.columns; ++x)
        pixels[x] = colours[column_at[x]].value_or(pixels[x]);
    }
  });
  cairo_surface_mark_dirty(page);
}

/// Leaves the context saved, and clipped to the frame.
void Figure::trace(const std::vector<Point>& points) {
  cairo_t* cairo = cairo_.get();
  cairo_save(cairo);
  cairo_rectangle(cairo, left_, kTop, width_, height_);
  cairo_clip(cairo);
  bool joined = false;
  for (const Point point : points) {
    const bool finite = std::isfinite(point.x) && std::isfinite(point.y);
    // Cairo's coordinates are fixed-point, and wrap far outside the page.
    const Point at = on_page({point.x, std::clamp(point.y, -100.0, 100.0)});
    if (finite && !joined) cairo_move_to(cairo, at.x, at.y);
    if (finite) cairo_line_to(cairo, at.x, at.y);
    joined = finite;
  }
}

void Figure::line(const std::vector<Point>& points, Colour colour, double width) {
  trace(points);
  set_colour(colour);
  cairo_set_line_width(cairo_.get(), width);
  cairo_set_line_join(cairo_.get(), CAIRO_LINE_JOIN_ROUND);
  cairo_set_line_cap(cairo_.get(), CAIRO_LINE_CAP_ROUND);
  cairo_stroke(cairo_.get());
  cairo_restore(cairo_.get());
}

void Figure::area(const std::vector<Point>& outline, Colour colour) {
  trace(outline);
  set_colour(colour);
  cairo_fill(cairo_.get());
  cairo_restore(cairo_.get());
}

void Figure::grid_lines() {
  constexpr Colour kFaint{0.9, 0.9, 0.9};
  for (const Tick& tick : frame_.x.ticks())
    line({{tick.fraction, 0}, {tick.fraction, 1}}, kFaint, 1);
  for (const Tick& tick : frame_.y.ticks())
    line({{0, tick.fraction}, {1, tick.fraction}}, kFaint, 1);
}

void Figure::stroke_ring(Point centre) {
  cairo_t* cairo = cairo_.get();
  cairo_new_path(cairo);
  cairo_arc(cairo, centre.x, centre.y, 10, 0, 2 * std::numbers::pi);
  set_colour(kPaper);
  cairo_set_line_width(cairo, 4);
  cairo_stroke_preserve(cairo);
  set_colour(kMarker);
  cairo_set_line_width(cairo, 2.5);
  cairo_stroke(cairo);
}

void Figure::ring(Point centre) {
  if (centre.y >= 0 && centre.y <= 1) stroke_ring(on_page(centre));
}

void Figure::note(Point at, const std::string& text, double up) {
  const TextStyle style{.size = 18, .room = width_ - 12, .rim = true};
  const double half = std::min(text_width(text, style), style.room) / 2 + 5;
  const Point page = on_page(at);
  write({std::clamp(page.x, left_ + half, left_ + width_ - half),
         std::clamp(page.y - up, kTop + 14, kTop + height_ - 14)},
        text, style);
}

void Figure::stroke_between(Point from, Point to) {
  // On pixel centres, so that thin lines are sharp.
  cairo_move_to(cairo_.get(), std::floor(from.x) + 0.5, std::floor(from.y) + 0.5);
  cairo_line_to(cairo_.get(), std::floor(to.x) + 0.5, std::floor(to.y) + 0.5);
  set_colour(kInk);
  cairo_set_line_width(cairo_.get(), 1);
  cairo_stroke(cairo_.get());
}

/// `side` is -1 for labels on the left of `x`, and 1 on the right.
void Figure::draw_upright_ruler(const Ruler& ruler, double x, double side, bool down) {
  const TextStyle style{.anchor = side < 0 ? 1.0 : 0.0,
                        .room = ruler.label().empty() ? 130.0 : 88.0};
  double widest = 0;
  for (const Tick& tick : ruler.ticks()) {
    const double y = kTop + (down ? tick.fraction : 1 - tick.fraction) * (height_ - 1);
    stroke_between({x, y}, {x + side * kTickLength, y});
    write({x + side * (kTickLength + 5), y}, tick.text, style);
    widest = std::clamp(text_width(tick.text, style), widest, style.room);
  }
  write({x + side * (widest + 38), kTop + height_ / 2}, ruler.label(),
        {.size = 22, .room = height_ + 40, .upright = true});
}

void Figure::colour_bar(const std::vector<ColourMap>& maps, const Ruler& ruler) {
  const double stripe = maps.size() == 1 ? 28 : 12;
  const double start = left_ + width_ + 24;
  double x = start;
  for (const ColourMap& map : maps) {
    for (Index y = 0; y < frame_.pixels.rows; ++y) {
      set_colour(map(1 - static_cast<double>(y) / (height_ - 1)));
      cairo_rectangle(cairo_.get(), x, kTop + static_cast<double>(y), stripe, 1);
      cairo_fill(cairo_.get());
    }
    x += stripe;
  }
  cairo_rectangle(cairo_.get(), start - 0.5, kTop - 0.5, x - start + 1, height_ + 1);
  stroke_between({x, kTop}, {x, kTop + height_});
  draw_upright_ruler(ruler, x, 1, false);
}

/// Writes an entry's text after `indent`, on a new line if it must, and returns where it starts.
Point Figure::next_key(const std::string& text, double indent) {
  const TextStyle style{
      .size = kKeySize, .anchor = 0, .room = page_width_ - kLeftMargin - 2 * kEdge};
  const double width = indent + text_width(text, style);
  if (key_.x + width > page_width_ - kEdge) key_ = {kLeftMargin, key_.y + kKeyLine};
  const Point start = key_;
  write({start.x + indent, start.y}, text, style);
  key_.x += width + 30;
  return start;
}

void Figure::key(Colour colour, const std::string& text) {
  const Point at = next_key(text, 26);
  set_colour(colour);
  cairo_rectangle(cairo_.get(), std::floor(at.x), at.y - 9, 18, 18);
  cairo_fill(cairo_.get());
}

void Figure::ring_key(const std::string& text) {
  const Point at = next_key(text, 30);
  stroke_ring({at.x + 10, at.y});
}

void Figure::caption(const std::string& text) { static_cast<void>(next_key(text, 0)); }

void Figure::draw_axes() {
  const double middle = left_ + width_ / 2;
  const double room = 2 * (std::min(middle, page_width_ - middle) - kEdge);
  write({middle, 40}, frame_.title, {.size = 28, .room = room, .bold = true});
  write({middle, 76}, frame_.subtitle, {.size = 19, .room = room, .colour = {0.35, 0.35, 0.35}});

  const double bottom = kTop + height_;
  cairo_rectangle(cairo_.get(), left_ - 0.5, kTop - 0.5, width_ + 1, height_ + 1);
  stroke_between({left_, bottom}, {left_ + width_, bottom});
  double free_from = 0;
  for (const Tick& tick : frame_.x.ticks()) {
    const double x = left_ + tick.fraction * (width_ - 1);
    const double half = text_width(tick.text, {}) / 2 + 6;
    stroke_between({x, bottom}, {x, bottom + kTickLength});
    if (x - half < free_from) continue;
    write({x, bottom + 22}, tick.text, {});
    free_from = x + half;
  }
  write({middle, bottom + 56}, frame_.x.label(), {.size = 22, .room = room});
  draw_upright_ruler(frame_.y, left_ - 1, -1, frame_.y_down);
}

void Figure::save(const std::filesystem::path& png) {
  draw_axes();
  if (const cairo_status_t status = cairo_status(cairo_.get()); status != CAIRO_STATUS_SUCCESS)
    throw OutputError("cannot draw {}: {}", png.string(), cairo_status_to_string(status));
  cairo_surface_t* page = cairo_get_target(cairo_.get());
  cairo_surface_flush(page);
  const double used = std::min(key_.y + kKeyLine, page_height());
  const std::vector<std::byte> bytes =
      png_of(reinterpret_cast<const std::uint32_t*>(cairo_image_surface_get_data(page)),
             {static_cast<Index>(used), static_cast<Index>(page_width_)},
             cairo_image_surface_get_stride(page) / Index{sizeof(std::uint32_t)});
  PosixFile file(png, O_WRONLY | O_CREAT | O_TRUNC, Fault::output, png.string());
  file.write(0, length_of(bytes), bytes.data());
  file.close();
}

}  // namespace gpuproc::plot
