#pragma once

#include <functional>
#include <memory>

#include "core/thread_pool.hpp"
#include "plot/colour.hpp"
#include "plot/ruler.hpp"

struct _cairo;

namespace gpuproc::plot {

/// A place in the frame: from 0 to 1 along each ruler.
struct Point {
  double x = 0;
  double y = 0;
};

struct Frame {
  std::string title;
  std::string subtitle;
  Ruler x;
  Ruler y;
  bool y_down = false;  ///< If set, y runs downwards, as in an image.
  Extent pixels;        ///< The size of the area inside the axes.
};

/// Nothing for a cell that shows what lies under it. Several threads ask at once.
using CellColour = std::function<std::optional<Colour>(Index row, Index column)>;

/// A page with a title and two axes. Only figure.cpp knows Cairo.
class Figure {
 public:
  static constexpr Extent kLargestFrame{760, 1040};

  explicit Figure(Frame frame);

  /// Fills the frame with a grid of cells; cell (0, 0) lies at the start of both rulers.
  void cells(Extent grid, ThreadPool& pool, const CellColour& colour_of);
  /// A point that is not finite breaks the line.
  void line(const std::vector<Point>& points, Colour colour, double width);
  void area(const std::vector<Point>& outline, Colour colour);
  void grid_lines();
  void ring(Point centre);
  /// Text centred on `at`, moved `up` pixels and kept inside the frame. A rim sets it off.
  void note(Point at, const std::string& text, double up = 0);

  /// Several maps lie side by side, and share the ruler.
  void colour_bar(const std::vector<ColourMap>& maps, const Ruler& ruler);
  /// Entries of the key under the frame: a swatch, a ring, and text alone.
  void key(Colour colour, const std::string& text);
  void ring_key(const std::string& text);
  void caption(const std::string& text);

  /// Draws the axes over it all, and writes the file. Throws OutputError.
  void save(const std::filesystem::path& png);

 private:
  struct TextStyle {
    double size = 20;
    double anchor = 0.5;  ///< The part of the text's width that lies before its position.
    double room = 1e9;    ///< Wider text is made smaller.
    bool bold = false;
    bool upright = false;
    bool rim = false;
    Colour colour = kInk;
  };

  [[nodiscard]] double page_height() const;
  [[nodiscard]] Point on_page(Point point) const;
  [[nodiscard]] Point next_key(const std::string& text, double indent);
  [[nodiscard]] double text_width(const std::string& text, const TextStyle& style) const;
  void write(Point at, const std::string& text, const TextStyle& style);
  void set_colour(Colour colour);
  void trace(const std::vector<Point>& points);
  void stroke_between(Point from, Point to);
  void stroke_ring(Point centre);
  void draw_upright_ruler(const Ruler& ruler, double x, double side, bool down);
  void draw_axes();

  Frame frame_;
  double left_;
  double width_;
  double height_;
  double page_width_;
  Point key_;  ///< Where the next entry goes.
  std::unique_ptr<_cairo, void (*)(_cairo*)> cairo_;
};

}  // namespace gpuproc::plot
