#include "index/tiles.hpp"

#include <algorithm>
#include <array>

namespace nearstat {
namespace {

// Each query is quantised once a tile, so tiles must be large; but whole tiles are what is pruned.
constexpr std::size_t kTileSize = 4096;
constexpr std::size_t kFrameSample = 15;

std::size_t panel_count(const Tile& tile) { return (tile.end - tile.begin + kPanel - 1) / kPanel; }

double median(std::array<double, kFrameSample>& values) {
  std::nth_element(values.begin(), values.begin() + kFrameSample / 2, values.end());
  return values[kFrameSample / 2];
}

}  // namespace

Tiles::Tiles(const Index& index, Runtime& runtime) : dimension_(index.dimension()) {
  add_tiles(index, 0);
  std::size_t panels = 0;
  for (Tile& tile : tiles_) {
    tile.first_panel = panels;
    panels += panel_count(tile);
  }
  panels_ = Buffer<std::int16_t>(panels * pairs() * 2 * kPanel);
  steps_ = Buffer<float>(panels * kPanel);
  squares_ = Buffer<float>(panels * kPanel);
  const auto nanoseconds = static_cast<double>(index.size() * (10 + dimension_));
  runtime.for_each(tiles_.size(), nanoseconds, [&](std::size_t tile) {
    choose_frame(index, tile);
    quantise(index, tile, runtime);
  });
}

void Tiles::add_tiles(const Index& index, std::size_t node_id) {
  const Node& node = index.node(node_id);
  const std::size_t width = padded_dimension();
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    const Slot begin = node.start[lane];
    const Slot end = node.start[lane + 1];
    if (end - begin > kTileSize && node.child[lane] >= 0) {
      add_tiles(index, static_cast<std::size_t>(node.child[lane]));
      continue;
    }
    // Tiny subtrees join the tile before them, or padding could outgrow the data.
    const bool joins = !tiles_.empty() && end - begin <= kTileSize &&
                       tiles_.back().end - tiles_.back().begin < kTileSize / 8;
    if (joins) {
      tiles_.back().end = end;
    } else {
      tiles_.push_back({begin, end, end - begin > kTileSize});
      frames_.resize(frames_.size() + 3 * width);
    }
    double* high = &frames_[frames_.size() - width];
    double* low = high - width;
    for (std::size_t j = 0; j < dimension_; ++j) {
      const double* box = index.boxes(node_id) + 2 * j * kLanes + lane;
      low[j] = joins ? std::min(low[j], box[0]) : box[0];
      high[j] = joins ? std::max(high[j], box[kLanes]) : box[kLanes];
    }
  }
}

// Medians of a few points, which outliers do not move. The centre's coordinates are data values, so
// centred coordinates of moderate data have normal squares.
void Tiles::choose_frame(const Index& index, std::size_t tile_id) {
  Tile& tile = tiles_[tile_id];
  double* middle = &frames_[3 * tile_id * padded_dimension()];
  std::array<const double*, kFrameSample> sample{};
  for (std::size_t i = 0; i < kFrameSample; ++i) {
    const std::size_t slot = tile.begin + i * (tile.end - tile.begin) / kFrameSample;
    sample[i] = index.block(slot / kLanes) + slot % kLanes;
  }
  std::array<double, kFrameSample> values{};
  std::array<double, kFrameSample> squares{};
  double width = 0;
  for (std::size_t j = 0; j < dimension_; ++j) {
    for (std::size_t i = 0; i < kFrameSample; ++i) values[i] = sample[i][j * kLanes];
    middle[j] = median(values);
    for (std::size_t i = 0; i < kFrameSample; ++i) {
      const double offset = sample[i][j * kLanes] - middle[j];
      squares[i] += offset * offset;
    }
    width = std::max(width, high(tile_id)[j] - low(tile_id)[j]);
  }
  const double typical = std::sqrt(median(squares));
  if (width > 0) tile.unit = typical > 0 ? typical : width;
}

void Tiles::quantise(const Index& index, std::size_t tile_id, Runtime& runtime) {
  const Tile& tile = tiles_[tile_id];
  const double* middle = centre(tile_id);
  const std::size_t panel_size = pairs() * 2 * kPanel;
  const std::size_t panels = panel_count(tile);
  const std::size_t last_panel = tile.first_panel + panels - 1;
  std::fill_n(&panels_[last_panel * panel_size], panel_size, std::int16_t{0});
  std::fill_n(&steps_[last_panel * kPanel], kPanel, 0.0F);
  std::fill_n(&squares_[last_panel * kPanel], kPanel, std::numeric_limits<float>::infinity());

  std::vector<std::int16_t> quantised(pairs() * 2 * kLanes);
  for (std::size_t b = tile.begin / kLanes; b * kLanes < tile.end; ++b) {
    if (b % 64 == 0) runtime.checkpoint();
    const double* block = index.block(b);
    std::array<double, kLanes> square{};
    for (std::size_t j = 0; j < dimension_; ++j) {
      for (std::size_t i = 0; i < kLanes; ++i) {
        const double offset = block[j * kLanes + i] - middle[j];
        square[i] += offset * offset;
      }
    }
    const std::size_t first = std::max<std::size_t>(b * kLanes, tile.begin);
    const std::size_t last = std::min<std::size_t>((b + 1) * kLanes, tile.end);
    std::array<double, kLanes> scale{};
    for (std::size_t slot = first; slot < last; ++slot) {
      const std::size_t at = tile.first_panel * kPanel + slot - tile.begin;
      const double norm = std::sqrt(square[slot % kLanes]) / tile.unit;
      if (norm <= Quantisation::kGreatestNorm) {
        steps_[at] = Quantisation::step(norm);
        squares_[at] = static_cast<float>((1 - Quantisation::kMargin) * norm * norm);
        scale[slot % kLanes] = 1 / (steps_[at] * tile.unit);
      } else {
        steps_[at] = 0;
        squares_[at] = -std::numeric_limits<float>::infinity();
      }
    }
    for (std::size_t j = 0; j < dimension_; ++j) {
      for (std::size_t i = 0; i < kLanes; ++i) {
        quantised[j * kLanes + i] =
            Quantisation::nearest((block[j * kLanes + i] - middle[j]) * scale[i]);
      }
    }
    for (std::size_t slot = first; slot < last; ++slot) {
      const std::size_t at = tile.first_panel * kPanel + slot - tile.begin;
      std::int16_t* target = &panels_[at / kPanel * panel_size + at % kPanel * 2];
      const std::int16_t* source = &quantised[slot % kLanes];
      for (std::size_t pair = 0; pair < pairs(); ++pair) {
        target[pair * 2 * kPanel] = source[2 * pair * kLanes];
        target[pair * 2 * kPanel + 1] = source[(2 * pair + 1) * kLanes];
      }
    }
  }
}

std::size_t Tiles::bytes() const {
  return panels_.bytes() + steps_.bytes() + squares_.bytes() + frames_.size() * sizeof(double);
}

}  // namespace nearstat
