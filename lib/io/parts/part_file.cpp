#include "io/parts/part_file.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/block_runs.hpp"
#include "io/container.hpp"

namespace gpuproc {
namespace {

/// The names of the root attributes in which part 0 describes the whole layout.
std::string layout_key(const std::string& what) { return "part_layout_" + what; }
std::string axis_key(Index axis) { return layout_key(fmt::format("axis_{}", axis)); }
std::string dataset_key(Index dataset) { return layout_key(fmt::format("dataset_{}", dataset)); }
std::string dimension_key(Index dataset, Index dimension) {
  return fmt::format("{}_axis_{}", dataset_key(dataset), dimension);
}

Attributes attributes_of_whole(const Layout& whole) {
  Attributes facts{{layout_key("rows"), whole.rows},
                   {layout_key("final_pass_bytes"), whole.later_pass_bytes}};
  for (Index i = 0; i < length_of(whole.axes); ++i) {
    facts[axis_key(i)] = whole.axes[i].name;
    if (whole.axes[i].value) facts[axis_key(i) + "_has_coordinates"] = Index{1};
  }
  for (Index i = 0; i < length_of(whole.datasets); ++i) {
    const Dataset& dataset = whole.datasets[i];
    facts[dataset_key(i)] = dataset.name;
    facts[dataset_key(i) + "_rows_per_entry"] = dataset.rows_per_entry;
    if (dataset.layers > 1) facts[dataset_key(i) + "_layers"] = dataset.layers;
    for (Index d = 0; d < length_of(dataset.axes); ++d)
      facts[dimension_key(i, d)] = dataset.axes[d];
  }
  return facts;
}

Axis stretch_of(const Axis& whole, Index first, Index size) {
  Axis axis = whole;
  if (size == whole.size) return axis;
  axis.name = fmt::format("{}.{}-{}", whole.name, first, first + size);
  axis.size = size;
  if (whole.value) axis.value = [value = whole.value, first](Index i) { return value(first + i); };
  return axis;
}

/// The layout of one part's file. Its writer sees each dataset there as a single long row.
Layout part_layout(const Layout& whole, const PartSet& set, Index part) {
  Layout layout{.rows = 1, .attributes = set.marks()};
  layout.attributes.insert(whole.attributes.begin(), whole.attributes.end());
  layout.attributes[kPartIndex] = part;
  if (part == 0) {
    layout.axes = whole.axes;
    layout.attributes.merge(attributes_of_whole(whole));
  }
  layout.attributes[kPartChecksum] = checksum_of(layout.attributes);
  for (const Piece& piece : pieces_of(whole, set, part)) {
    Dataset& dataset = layout.datasets.emplace_back(whole.datasets[piece.dataset]);
    dataset.name = piece.name;
    dataset.rows_per_entry = 1;
    dataset.layers = 1;
    for (Index d = 0; d < length_of(dataset.axes); ++d) {
      Axis axis = stretch_of(whole.axis(dataset.axes[d]), piece.box.start[d], piece.box.count[d]);
      dataset.axes[d] = axis.name;
      const auto same = [&](const Axis& other) { return other.name == axis.name; };
      if (std::none_of(layout.axes.begin(), layout.axes.end(), same)) {
        layout.axes.push_back(std::move(axis));
      }
    }
  }
  return layout;
}

class PartSink final : public Sink {
 public:
  PartSink(Layout whole, std::vector<Piece> pieces, std::unique_ptr<Sink> file)
      : whole_(std::move(whole)), pieces_(std::move(pieces)), file_(std::move(file)) {}

  void write(const Block& block, const std::byte* data) override {
    if (block.elements() == 0) return;
    const Dataset& dataset = whole_.datasets.at(block.dataset);
    const Index size = size_of(dataset.type);
    const Index layer_length = element_count(whole_.shape(dataset)) / dataset.layers;
    for (Index i = 0; i < length_of(pieces_); ++i) {
      const Piece& piece = pieces_[i];
      if (piece.dataset != block.dataset) continue;
      for_each_run(whole_, block, data, [&](Range run, const std::byte* values) {
        const Index layer = run.begin / layer_length;
        const Range held = shifted(piece.flat, layer * layer_length);
        const Range flat = intersect(run, held);
        if (flat.empty()) return;
        file_->write({i, {0, 1}, shifted(flat, layer * held.size() - held.begin)},
                     values + (flat.begin - run.begin) * size);
      });
    }
  }

  void close() override { file_->close(); }

 private:
  Layout whole_;
  std::vector<Piece> pieces_;
  std::unique_ptr<Sink> file_;
};

const DatasetInfo& entry_of(const Container& file, const std::string& name) {
  for (const DatasetInfo& entry : file.entries()) {
    if (entry.path == "/" + name) return entry;
  }
  throw InputError("{} lacks /{}; compute this part again", file.path().string(), name);
}

ElementType type_of(const Container& file, const std::string& name) {
  using enum ElementType;
  for (const ElementType type : {float32, float64, complex64, complex128, int64, uint8}) {
    if (entry_of(file, name).encoding == native_encoding(type)) return type;
  }
  throw InputError("{}:/{} has a type that no part has", file.path().string(), name);
}

/// Coordinates are asked for in order, so one block of them is kept.
std::function<double(Index)> coordinates_in(SourcePtr source) {
  constexpr Index kBlock = 64 * kKiB;
  return [source = std::move(source), block = Index{-1},
          values = std::vector<double>()](Index i) mutable {
    if (i / kBlock != block) {
      const Range range = piece({0, source->shape().front()}, kBlock, i / kBlock);
      values.resize(range.size());
      read_flat(*source, range, values.data());
      block = i / kBlock;
    }
    return values[i % kBlock];
  };
}

Axis read_axis(const Container& file, const std::string& name, bool has_coordinates) {
  Axis axis{.name = name,
            .size = element_count(entry_of(file, name).shape),
            .type = type_of(file, name),
            .attributes = file.attributes("/" + name)};
  axis.attributes.erase("CLASS");  // These two are HDF5's own marks of a dimension scale.
  axis.attributes.erase("NAME");
  if (has_coordinates && axis.size > 0) axis.value = coordinates_in(file.open("/" + name, {}));
  return axis;
}

Layout read_description(const Container& file) {
  const Attributes facts = file.attributes("/");
  const auto number = [&](const std::string& key, Index least, Index most) {
    const Index* value = facts.contains(key) ? std::get_if<Index>(&facts.at(key)) : nullptr;
    if (value == nullptr || *value < least || *value > most) {
      throw InputError("{}: the attribute {} is missing or wrong; compute this part again",
                       file.path().string(), key);
    }
    return *value;
  };
  Layout whole{.rows = number(layout_key("rows"), 1, kHuge),
               .attributes = facts,
               .later_pass_bytes = number(layout_key("final_pass_bytes"), 0, kHuge)};
  std::erase_if(whole.attributes, [](const auto& fact) { return fact.first.starts_with("part_"); });
  for (Index i = 0; const auto name = text_in(facts, axis_key(i)); ++i) {
    whole.axes.push_back(read_axis(file, *name, facts.contains(axis_key(i) + "_has_coordinates")));
  }
  for (Index i = 0; const auto name = text_in(facts, dataset_key(i)); ++i) {
    Dataset dataset{.name = *name,
                    .type = type_of(file, *name),
                    .attributes = file.attributes("/" + *name),
                    .rows_per_entry = number(dataset_key(i) + "_rows_per_entry", 1, whole.rows)};
    if (const std::string key = dataset_key(i) + "_layers"; facts.contains(key)) {
      const Shape& shape = entry_of(file, *name).shape;
      dataset.layers = number(key, 2, shape.size() > 1 ? shape.front() : 0);
    }
    for (Index d = 0; const auto axis = text_in(facts, dimension_key(i, d)); ++d) {
      dataset.axes.push_back(*axis);
    }
    whole.datasets.push_back(std::move(dataset));
  }
  return whole;
}

}  // namespace

std::string checksum_of(const Attributes& root) {
  Json::Object texts;
  for (const auto& [name, value] : root) {
    const bool counts = name.starts_with("part_") || name == "command" || name == "options";
    const std::string* text = std::get_if<std::string>(&value);
    if (counts && text != nullptr && name != kPartChecksum) texts.push_back({name, *text});
  }
  return stable_hash(Json(texts).text());
}

std::vector<Piece> pieces_of(const Layout& whole, const PartSet& set, Index part) {
  std::vector<Piece> pieces;
  for (Index i = 0; i < length_of(whole.datasets); ++i) {
    const Dataset& dataset = whole.datasets[i];
    const Shape shape = whole.shape(dataset);
    const Index length = whole.entry_length(dataset);
    const Range entries = entries_of(dataset, set.rows(part, whole.rows));
    // Part 0 has a piece of every dataset, even of an empty one, to carry its type and attributes.
    if (length == 0 && part == 0) pieces.push_back({i, dataset.name, whole_box(shape), {}});
    if (length == 0 || entries.empty()) continue;
    const Range flat{entries.begin * length, entries.end * length};
    if (dataset.layers > 1) {
      Box box = whole_box(shape);
      box.start.at(1) = entries.begin;
      box.count.at(1) = entries.size();
      pieces.push_back({i, dataset.name, box, flat});
      continue;
    }
    Index number = 0;
    for_each_box(shape, flat, [&](const Box& box, Index before) {
      const Index first = flat.begin + before;
      pieces.push_back({i,
                        number == 0 ? dataset.name : fmt::format("{}.{}", dataset.name, number),
                        box,
                        {first, first + element_count(box.count)}});
      ++number;
    });
  }
  return pieces;
}

Index bytes_in_part(const Layout& whole, const PartSet& set, Index part) {
  Index bytes = 0;
  for (const Piece& piece : pieces_of(whole, set, part)) {
    bytes += element_count(piece.box.count) * size_of(whole.datasets[piece.dataset].type);
  }
  return bytes;
}

std::unique_ptr<Sink> create_part(const StagedPath& staged, const Layout& whole, const PartSet& set,
                                  Index part, WriteOptions options, ThreadPool& pool) {
  return std::make_unique<PartSink>(
      whole, pieces_of(whole, set, part),
      create_hdf5(staged, part_layout(whole, set, part), options, pool));
}

Layout read_whole_layout(const PartSet& set, ThreadPool& pool) {
  Layout whole = read_description(*open_hdf5(set.path(0), pool));
  for (Index part = 0; part < set.count; ++part) {
    const ContainerPtr file = open_hdf5(set.path(part), pool);
    for (const Piece& piece : pieces_of(whole, set, part)) {
      if (entry_of(*file, piece.name).shape != piece.box.count ||
          type_of(*file, piece.name) != whole.datasets[piece.dataset].type) {
        throw InputError("{}:/{} does not fit the other parts; compute this part again",
                         file->path().string(), piece.name);
      }
    }
  }
  return whole;
}

}  // namespace gpuproc
