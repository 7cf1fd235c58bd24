#include "io/hdf5/read/dataset_source.hpp"

#include <fcntl.h>

#include <cstring>

#include "core/text.hpp"
#include "io/hdf5/read/open_file.hpp"
#include "io/hdf5/types.hpp"
#include "io/read/boxes.hpp"
#include "io/read/raw_source.hpp"
#include "io/read/tiled_source.hpp"

namespace gpuproc::hdf5 {
namespace {

class LibrarySource final : public Source {
 public:
  explicit LibrarySource(const DatasetPtr& dataset) : Source(dataset->info), dataset_(dataset) {}

  void read(const Box& box, ElementType type, std::byte* out) const override {
    const Decoder decode(encoding(), type);
    const Index most = divide_up(4 * kMiB, decode.stored_size());
    std::vector<std::byte> stored;
    for_each_slab(box, most, [&](const Box& slab, Index before) {
      const Index count = element_count(slab.count);
      stored.assign(count * decode.stored_size(), {});
      dataset_->read(slab, slab.count, stored.data());
      decode(stored.data(), count, out + before * decode.decoded_size());
    });
  }

  [[nodiscard]] std::optional<Order> stored_order() const override { return Order::row_major; }
  void read_stored(const Box& box, std::byte* out) const override {
    std::fill_n(out, element_count(box.count) * encoding().stride, std::byte{0});
    dataset_->read(box, box.count, out);
  }

 private:
  DatasetPtr dataset_;
};

std::vector<FileExtent> own_extent(const OpenDataset& dataset) {
  const std::string& name = dataset.info.name;
  // Checked first, since behind a user block even a missing offset looks valid.
  const auto stored = static_cast<Index>(H5Dget_storage_size(*dataset.id));
  if (stored == 0) throw InputError("{} was never written", name);
  // Through an external link, the offset is one in another file.
  auto file = std::make_shared<PosixFile>(descriptor_of(*dataset.id), Fault::input, name);
  const auto offset = static_cast<Index>(H5Dget_offset(*dataset.id));
  if (offset < 0 || stored < dataset.bytes() || offset > file->size() - dataset.bytes()) {
    throw InputError("{} is truncated or damaged: the file does not hold its {}", name,
                     format_size(dataset.bytes()));
  }
  return {{std::move(file), offset, dataset.bytes()}};
}

std::vector<FileExtent> external_extents(const OpenDataset& dataset, int count) {
  const std::string& name = dataset.info.name;
  const std::filesystem::path origin = file_name_of(*dataset.id).parent_path();
  std::vector<FileExtent> extents;
  Index rest = dataset.bytes();
  for (int i = 0; i < count && rest > 0; ++i) {
    std::string text(4096, '\0');
    off_t offset = 0;
    hsize_t size = 0;
    check(H5Pget_external(*dataset.storage, i, text.size() - 1, text.data(), &offset, &size));
    text.resize(text.find('\0'));
    const std::filesystem::path path = find_file(text, "HDF5_EXTFILE_PREFIX", origin, {"", origin});
    if (path.empty()) throw InputError("{}: its external file {} is missing", name, text);
    dataset.context->files.add(path);
    auto file = std::make_shared<PosixFile>(path, O_RDONLY | O_NONBLOCK, Fault::input, path);
    const auto bytes = static_cast<Index>(std::min<hsize_t>(size, rest));
    if (offset < 0 || offset > file->size() - bytes) {
      throw InputError("{}: its external file {} is too short: it has {} bytes, not {} after {}",
                       name, path.string(), file->size(), bytes, offset);
    }
    extents.push_back({std::move(file), offset, bytes});
    rest -= bytes;
  }
  if (rest > 0) throw InputError("{}: its external files are {} bytes too short", name, rest);
  return extents;
}

StoredArray open_contiguous(const DatasetPtr& open) {
  const OpenDataset& dataset = *open;
  const int external = check(H5Pget_external_count(*dataset.storage));
  const std::vector<FileExtent> extents =
      external > 0 ? external_extents(dataset, external) : own_extent(dataset);
  if (dataset.is_converted()) return {library_source(open)};
  const SourcePtr raw = raw_source(dataset.info, extents, dataset.context->pool);
  if (!dataset.column_major || is_vector(dataset.info.shape)) return {raw};
  return in_tiles(raw, extents, dataset.context);
}

}  // namespace

OpenDataset::OpenDataset(Id dataset, const std::string& name, ContextPtr shared)
    : id(std::move(dataset)),
      stored_type(H5Dget_type(*id)),
      type(readable_type(*stored_type)),
      storage(H5Dget_create_plist(*id)),
      context(std::move(shared)),
      stored_size(static_cast<Index>(H5Tget_size(*stored_type))) {
  const std::optional<Encoding> encoding = encoding_of(*type);
  if (!encoding) refuse_type(name, describe(*type));
  info = {name, shape_of(*Id(H5Dget_space(*id))), *encoding};
  if (bytes() >= kHuge) {
    throw InputError("{} has the shape {}, which is too large: its size overflows", name,
                     to_string(info.shape));
  }
}

void OpenDataset::convert_to(hid_t component) {
  type = with_component(*stored_type, component);
  const std::optional<Encoding> encoding = encoding_of(*type);
  if (!encoding) refuse_type(info.name, describe(*type));
  info.encoding = *encoding;
}

bool OpenDataset::is_converted() const { return check(H5Tequal(*type, *stored_type)) == 0; }

Index OpenDataset::bytes() const { return capped_product(element_count(info.shape), stored_size); }

std::vector<std::byte> OpenDataset::fill_value() const {
  std::vector<std::byte> value(info.encoding.stride);
  H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
  check(H5Pfill_value_defined(*storage, &kind));
  if (kind == H5D_FILL_VALUE_USER_DEFINED) check(H5Pget_fill_value(*storage, *type, value.data()));
  return value;
}

bool OpenDataset::holes_are_missing() const {
  H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
  check(H5Pfill_value_defined(*storage, &kind));
  return kind != H5D_FILL_VALUE_USER_DEFINED && !context->options.allow_sparse;
}

void OpenDataset::leave_to(std::shared_ptr<KeptFile> file, const std::string& path) {
  keeper = std::move(file);
  kept_path = path;
  std::ignore = id_for_reading();
  const Id closed = std::move(id);
}

void OpenDataset::read(const Box& box, const Shape& out_shape, std::byte* out) const {
  const auto lock = lock_library();
  try {
    H5::DataSpace memory = make_space(out_shape);
    if (out_shape != box.count) select_in(memory, whole_box(box.count));
    const hid_t open = id_for_reading();
    check(H5Dread(open, *type, memory.getId(), select(H5::DataSet(open), box).getId(), H5P_DEFAULT,
                  out));
  } catch (const H5::Exception& exception) {
    fail(fmt::format("at {}: {}", to_string(box.start), last_cause(exception)));
  }
}

void OpenDataset::fail(const std::string& cause) const {
  context->files.verify_unchanged();
  throw InputError("cannot read {}, which is damaged {}", info.name, cause);
}

SourcePtr library_source(const DatasetPtr& dataset) {
  return std::make_shared<LibrarySource>(dataset);
}

StoredArray make_source(const DatasetPtr& dataset) {
  if (dataset->bytes() == 0) return {library_source(dataset)};
  switch (check(H5Pget_layout(*dataset->storage))) {
    case H5D_CONTIGUOUS:
      return open_contiguous(dataset);
    case H5D_CHUNKED:
      return open_chunked(dataset);
    case H5D_VIRTUAL:
      return open_virtual(dataset);
    default:
      if (static_cast<Index>(H5Dget_storage_size(*dataset->id)) < dataset->bytes()) {
        dataset->fail("as it holds fewer values than its shape says");
      }
      return {library_source(dataset)};
  }
}

}  // namespace gpuproc::hdf5
