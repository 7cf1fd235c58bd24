#include "io/parts/part_reader.hpp"

#include "io/container.hpp"
#include "io/parts/part_file.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc {
namespace {

/// `box`, in the coordinates of a region that starts at `origin`.
Box relative_to(const Shape& origin, Box box) {
  for (std::size_t d = 0; d < origin.size(); ++d) box.start[d] -= origin[d];
  return box;
}

Box overlap(const Box& a, const Box& b) {
  Box common = a;
  for (std::size_t d = 0; d < a.start.size(); ++d) {
    const Range range =
        intersect({a.start[d], a.start[d] + a.count[d]}, {b.start[d], b.start[d] + b.count[d]});
    common.start[d] = range.begin;
    common.count[d] = range.size();
  }
  return common;
}

class PiecedSource final : public Source {
 public:
  /// Opens the dataset of that name in a part's file.
  using OpenPiece = std::function<SourcePtr(Index part, const std::string& name)>;

  PiecedSource(const PartSet& set, const Layout& whole, const Dataset& dataset,
               const OpenPiece& open)
      : Source({set.output.string() + ":/" + dataset.name, whole.shape(dataset),
                native_encoding(dataset.type)}),
        has_layers_(dataset.layers > 1) {
    for (Index part = 0; part < set.count; ++part) {
      for (const Piece& piece : pieces_of(whole, set, part)) {
        if (whole.datasets[piece.dataset].name != dataset.name || piece.flat.empty()) continue;
        pieces_.emplace_back(piece.box, open(part, piece.name));
      }
    }
  }

  void read(const Box& box, ElementType type, std::byte* out) const override {
    if (!has_layers_) return read_stretch(box, type, out);
    Box layer = box;
    layer.count[0] = 1;
    for (Index i = 0; i < box.count[0]; ++i, ++layer.start[0])
      read_stretch(layer, type, out + i * element_count(layer.count) * size_of(type));
  }

 private:
  void read_stretch(const Box& box, ElementType type, std::byte* out) const {
    for (const auto& [place, source] : pieces_) {
      const Box common = overlap(box, place);
      if (element_count(common.count) == 0) continue;
      // A piece is one stretch of the row-major array, so its overlap is one stretch of `out`.
      const Index first = Runs(box.count, relative_to(box.start, common)).offset(0);
      source->read(relative_to(place.start, common), type, out + first * size_of(type));
    }
  }

  bool has_layers_;
  std::vector<std::pair<Box, SourcePtr>> pieces_;
};

class WrittenParts final : public WrittenOutput {
 public:
  WrittenParts(std::unique_ptr<WrittenOutput> view, PartSet set, Layout whole,
               PiecedSource::OpenPiece open_piece)
      : view_(std::move(view)),
        set_(std::move(set)),
        whole_(std::move(whole)),
        open_piece_(std::move(open_piece)) {}

  SourcePtr open(const std::string& name) override {
    for (const Dataset& dataset : whole_.datasets) {
      if (name == dataset.name || name == "/" + dataset.name) {
        return std::make_shared<PiecedSource>(set_, whole_, dataset, open_piece_);
      }
    }
    return view_->open(name);
  }

  Attributes attributes(const std::string& name) override { return view_->attributes(name); }
  std::unique_ptr<Sink> add(const Layout& layout) override { return view_->add(layout); }

 private:
  std::unique_ptr<WrittenOutput> view_;
  PartSet set_;
  Layout whole_;
  PiecedSource::OpenPiece open_piece_;
};

void copy_piece(const Source& source, const Piece& stored, const Layout& whole, Sink& sink,
                std::vector<std::byte>& buffer, const std::function<void()>& between_blocks) {
  const Dataset& dataset = whole.datasets[stored.dataset];
  const Index length = whole.entry_length(dataset);
  const Index step = length_of(buffer) / size_of(dataset.type);
  const Index steps = divide_up(stored.flat.size(), step);
  for (Index i = 0; i < dataset.layers * steps; ++i) {
    between_blocks();
    const Index layer = i / steps;
    const Range some = piece({0, stored.flat.size()}, step, i % steps);
    read_flat(source, shifted(some, layer * stored.flat.size()), dataset.type, buffer.data());
    const Range flat = shifted(some, stored.flat.begin + layer * whole.rows * length);
    for_each_box({divide_up(flat.end, length), length}, flat, [&](const Box& box, Index before) {
      sink.write({stored.dataset,
                  {box.start[0], box.start[0] + box.count[0]},
                  {box.start[1], box.start[1] + box.count[1]}},
                 buffer.data() + before * size_of(dataset.type));
    });
  }
}

}  // namespace

void copy_parts(const PartSet& set, const Layout& whole, Sink& sink, Index max_memory,
                ThreadPool& pool, const std::function<void()>& between_blocks) {
  constexpr Index kLargestElement = size_of(ElementType::complex128);
  std::vector<std::byte> buffer(std::clamp(max_memory / 2, kLargestElement, 16 * kMiB));
  for (Index part = 0; part < set.count; ++part) {
    const auto context = std::make_shared<ReadContext>(pool);
    std::ignore = context->cache.reserve(max_memory, 1);  // Takes at most the other half.
    const ContainerPtr file = open_hdf5(set.path(part), context);
    for (const Piece& stored : pieces_of(whole, set, part)) {
      if (stored.flat.empty()) continue;
      copy_piece(*file->open("/" + stored.name, {}), stored, whole, sink, buffer, between_blocks);
    }
    file->verify_unchanged();
  }
}

std::unique_ptr<WrittenOutput> reading_from_parts(std::unique_ptr<WrittenOutput> view, PartSet set,
                                                  Layout whole, Index cache_memory,
                                                  ThreadPool& pool) {
  const auto context = std::make_shared<ReadContext>(pool);
  std::ignore = context->cache.reserve(cache_memory, 1);
  const auto open_piece = [set, context](Index part, const std::string& name) {
    return open_hdf5(set.path(part), context)->open("/" + name, {});
  };
  return std::make_unique<WrittenParts>(std::move(view), std::move(set), std::move(whole),
                                        open_piece);
}

}  // namespace gpuproc
