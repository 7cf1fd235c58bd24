#include <cstring>

#include "core/log.hpp"
#include "io/hdf5/deflate.hpp"
#include "io/hdf5/read/dataset_source.hpp"
#include "io/hdf5/read/filters.hpp"
#include "io/hdf5/read/open_file.hpp"
#include "io/posix_file.hpp"

namespace gpuproc::hdf5 {
namespace {

/// Each filter's bit in a chunk's mask of skipped filters; zero if the dataset lacks it.
struct OwnFilters {
  unsigned shuffle = 0;
  unsigned deflate = 0;
  unsigned fletcher32 = 0;
};

/// Set if the filters are ones that we undo ourselves, in parallel.
std::optional<OwnFilters> own_filters(const OpenDataset& dataset,
                                      const std::vector<StorageFilter>& filters) {
  if (dataset.is_converted()) return std::nullopt;
  unsigned options = 0;
  check(H5Pget_chunk_opts(*dataset.storage, &options));
  if (options != 0) return std::nullopt;  // Edge chunks skip the filters, and do not say so.
  std::size_t next = 0;
  const auto take = [&](H5Z_filter_t id) {
    return next < filters.size() && filters[next].id == id ? 1U << next++ : 0U;
  };
  const OwnFilters own{take(H5Z_FILTER_SHUFFLE), take(H5Z_FILTER_DEFLATE),
                       take(H5Z_FILTER_FLETCHER32)};
  if (next < filters.size()) return std::nullopt;
  if (own.shuffle != 0 && filters[0].first_parameter != dataset.info.encoding.stride) {
    return std::nullopt;
  }
  return own;
}

bool checksum_holds(std::span<const std::byte> stored) {
  if (stored.size() < 4) return false;
  std::uint32_t recorded = 0;
  for (std::size_t i = 0; i < 4; ++i) {
    recorded |= std::to_integer<std::uint32_t>(stored.last(4)[i]) << 8 * i;
  }
  return recorded == fletcher32(stored.first(stored.size() - 4));
}

/// The dataset's file, if chunks should be read from it by address, outside the library's lock.
std::shared_ptr<const PosixFile> file_for_addresses(const OpenDataset& dataset, Index chunk_bytes) {
  // Finding an address searches the whole index, which must cost less than copying a chunk.
  if (dataset.bytes() / chunk_bytes > chunk_bytes / 256 || chunk_bytes < 64 * kKiB) return nullptr;
  // Some versions report wrong addresses behind a user block, or for a dataset that can grow.
  hsize_t user_block = 0;
  check(H5Pget_userblock(*Id(H5Fget_create_plist(*Id(H5Iget_file_id(*dataset.id)))), &user_block));
  std::vector<hsize_t> most(dataset.info.shape.size());
  check(H5Sget_simple_extent_dims(*Id(H5Dget_space(*dataset.id)), nullptr, most.data()));
  if (user_block != 0 || Shape(most.begin(), most.end()) != dataset.info.shape) return nullptr;
  return std::make_shared<PosixFile>(descriptor_of(*dataset.id), Fault::input, dataset.info.name);
}

bool holes_read_as_nan(const OpenDataset& dataset) {
  return dataset.holes_are_missing() ||
         (dataset.context->holes.are_expected_in(dataset.info.name) &&
          !is_integer(dataset.info.encoding.scalar));
}

class ChunkLoader {
 public:
  ChunkLoader(const DatasetPtr& dataset, Shape chunk, std::optional<OwnFilters> own, bool sparse)
      : dataset_(dataset),
        chunk_(std::move(chunk)),
        bytes_(element_count(chunk_) * dataset->info.encoding.stride),
        own_(own),
        file_(own ? file_for_addresses(*dataset, bytes_) : nullptr),
        sparse_(sparse),
        fill_(sparse ? dataset->fill_value() : std::vector<std::byte>()) {}

  StoredChunk::Form operator()(const Box& inside, StoredChunk& chunk) const {
    const std::vector<hsize_t> offset(inside.start.begin(), inside.start.end());
    const Index size = stored_size(offset);
    if (size == 0) return load_unwritten(inside, chunk);
    const std::span<std::byte> out = chunk.allocate(bytes_);
    // No filter of ours doubles a chunk, so such a size is not worth allocating.
    if (own_ && size <= 2 * bytes_ + kKiB) {
      if (const auto form = load_directly(inside, offset, size, out)) return *form;
    }
    dataset_->read(inside, chunk_, out.data());
    return StoredChunk::Form::plain;
  }

 private:
  /// Zero if there is no such chunk.
  [[nodiscard]] Index stored_size(const std::vector<hsize_t>& offset) const {
    const auto lock = lock_library();
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(dataset_->id_for_reading(), offset.data(), &size) < 0) return 0;
    return static_cast<Index>(std::min<hsize_t>(size, kHuge));
  }

  StoredChunk::Form load_unwritten(const Box& inside, StoredChunk& chunk) const {
    const std::span<std::byte> value = chunk.allocate(dataset_->info.encoding.stride);
    const Shape one(chunk_.size(), 1);
    dataset_->read({inside.start, one}, one, value.data());  // Fails if the index is damaged.
    if (!sparse_) dataset_->fail("as its index lacks the chunk at " + to_string(inside.start));
    std::copy(fill_.begin(), fill_.end(), value.begin());
    return StoredChunk::Form::unwritten;
  }

  /// Returns the mask of the filters that the writer skipped.
  [[nodiscard]] std::uint32_t read_stored(const std::vector<hsize_t>& offset,
                                          std::span<std::byte> stored) const {
    auto lock = lock_library();
    std::uint32_t skipped = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    if (file_ &&
        H5Dget_chunk_info_by_coord(dataset_->id_for_reading(), offset.data(), &skipped, &address,
                                   &bytes) >= 0 &&
        bytes == stored.size() && address < static_cast<haddr_t>(kHuge)) {
      lock.unlock();
      file_->read(static_cast<Index>(address), length_of(stored), stored.data());
      return skipped;
    }
    try {
#if H5_VERSION_GE(2, 0, 0)
      std::size_t size = stored.size();
      check(H5Dread_chunk2(dataset_->id_for_reading(), H5P_DEFAULT, offset.data(), &skipped,
                           stored.data(), &size));
#else
      check(H5Dread_chunk(dataset_->id_for_reading(), H5P_DEFAULT, offset.data(), &skipped,
                          stored.data()));
#endif
    } catch (const H5::Exception& exception) {
      dataset_->fail("in a chunk: " + last_cause(exception));
    }
    return skipped;
  }

  /// Nothing if the checksum differs: the library knows older forms of it, and has the last word.
  [[nodiscard]] std::optional<StoredChunk::Form> load_directly(const Box& inside,
                                                               const std::vector<hsize_t>& offset,
                                                               Index size,
                                                               std::span<std::byte> out) const {
    thread_local std::vector<std::byte> reused;
    std::vector<std::byte> single_use;
    const bool keep = size <= 16 * kMiB && dataset_->context->cache.policy().keep_buffers;
    std::vector<std::byte>& buffer = keep ? reused : single_use;
    if (length_of(buffer) < size) buffer = std::vector<std::byte>(size + size / 64);
    std::span<std::byte> stored(buffer.data(), size);
    const std::uint32_t applied = ~read_stored(offset, stored);
    if ((applied & own_->fletcher32) != 0) {
      if (!checksum_holds(stored)) return std::nullopt;
      stored = stored.first(stored.size() - 4);
    }
    const bool deflated = (applied & own_->deflate) != 0;
    if (deflated ? !inflate_exactly(stored, out) : stored.size() != out.size()) {
      dataset_->fail(fmt::format("in the chunk at {}: {}", to_string(inside.start),
                                 deflated ? "its gzip data or checksum is wrong" : "wrong size"));
    }
    if (!deflated) std::memcpy(out.data(), stored.data(), out.size());
    return (applied & own_->shuffle) != 0 ? StoredChunk::Form::shuffled : StoredChunk::Form::plain;
  }

  DatasetPtr dataset_;
  Shape chunk_;
  Index bytes_;
  std::optional<OwnFilters> own_;
  std::shared_ptr<const PosixFile> file_;
  bool sparse_;
  std::vector<std::byte> fill_;
};

Shape chunk_shape(const OpenDataset& dataset) {
  const int rank = static_cast<int>(dataset.info.shape.size());
  std::vector<hsize_t> sizes(rank);
  const bool ranks_agree = check(H5Pget_chunk(*dataset.storage, rank, sizes.data())) == rank;
  Shape chunk;
  for (const hsize_t size : sizes)
    chunk.push_back(static_cast<Index>(std::min<hsize_t>(size, kHuge)));
  const Index bytes = capped_product(element_count(chunk), dataset.info.encoding.stride);
  if (!ranks_agree || rank == 0 || bytes == 0 || bytes >= kHuge) {
    dataset.fail("as its chunks have the shape " + to_string(chunk));
  }
  return chunk;
}

/// Warns of unwritten chunks, and returns true if there are any.
bool note_holes(const OpenDataset& dataset, const Shape& chunk) {
  const ArrayInfo& info = dataset.info;
  hsize_t written = 0;
  check(H5Dget_num_chunks(*dataset.id, *Id(H5Dget_space(*dataset.id)), &written));
  if (written == 0) throw InputError("{} was never written", info.name);
  Index chunks = 1;
  Index largest = info.encoding.stride;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
    chunks *= divide_up(info.shape[axis], chunk[axis]);
    largest *= std::min(info.shape[axis], chunk[axis]);
  }
  const Index missing = chunks - static_cast<Index>(written);
  if (missing <= 0) return false;
  const Index unwritten = std::max(dataset.bytes() - capped_product(chunks - missing, largest),
                                   missing * info.encoding.stride);
  if (dataset.context->holes.add(info.name, dataset.bytes(), unwritten)) {
    log::warning("{}: {} of its {} chunks were never written; unwritten chunks read as {}",
                 info.name, missing, chunks,
                 dataset.holes_are_missing() ? "NaN" : "the fill value");
  }
  return true;
}

}  // namespace

StoredArray open_chunked(const DatasetPtr& dataset) {
  const Shape chunk = chunk_shape(*dataset);
  const std::vector<StorageFilter> filters = filters_of(*dataset->storage);
  const std::optional<OwnFilters> own = own_filters(*dataset, filters);
  if (!own) require_filters(filters, dataset->info.name);
  const bool sparse = note_holes(*dataset, chunk);
  ChunkStore store{.chunk = chunk,
                   .column_major = dataset->column_major,
                   .advancing_axis = dataset->advancing_axis,
                   .inflates = own && own->deflate != 0,
                   .load = ChunkLoader(dataset, chunk, own, sparse),
                   .bypass = filters.empty() && !sparse ? library_source(dataset) : nullptr,
                   .unwritten_is_nan = sparse && holes_read_as_nan(*dataset)};
  return chunked_source(dataset->info, std::move(store), dataset->context);
}

}  // namespace gpuproc::hdf5
