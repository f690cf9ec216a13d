#include "index/tiles.hpp"

#include <algorithm>
#include <array>

namespace nearstat {
namespace {

constexpr std::size_t kSmallTile = kTileSize / 8;
constexpr std::size_t kFrameSample = 15;

std::size_t panel_count(const Tile& tile) { return (tile.end - tile.begin + kPanel - 1) / kPanel; }

double median(std::array<double, kFrameSample>& values) {
  std::nth_element(values.begin(), values.begin() + kFrameSample / 2, values.end());
  return values[kFrameSample / 2];
}

double square(double value) { return value * value; }

double squared_diagonal(const Index& index, std::size_t node_id, std::size_t lane) {
  const double* box = index.boxes(node_id) + lane;
  double sum = 0;
  for (std::size_t j = 0; j < index.dimension(); ++j) {
    sum += square(box[(2 * j + 1) * kLanes] - box[2 * j * kLanes]);
  }
  return sum;
}

}  // namespace

bool are_whole(const double* values, std::size_t count) {
  // Adding 1.5 * 2^52 and taking it away again always leaves a whole number.
  return std::all_of(values, values + count,
                     [](double x) { return (x + 0x1.8p52) - 0x1.8p52 == x; });
}

bool is_several_tiles(const Index& index, std::size_t node_id, std::size_t lane) {
  const Node& node = index.node(node_id);
  if (!node.is_subtree(lane) || node.size(lane) <= kSmallTile / 2) return false;
  if (node.size(lane) > kTileSize) return true;
  const Node& child = index.node(node.child[lane]);
  double parts = 0;
  for (std::size_t part = 0; part < child.count; ++part) {
    parts += child.size(part) * squared_diagonal(index, node.child[lane], part);
  }
  return parts < 0.25 * node.size(lane) * squared_diagonal(index, node_id, lane);
}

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
  for (const Tile& tile : tiles_) whole_numbers_ = whole_numbers_ && tile.whole_numbers;
}

void Tiles::add_tiles(const Index& index, std::size_t node_id) {
  const Node& node = index.node(node_id);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    if (is_several_tiles(index, node_id, lane)) {
      add_tiles(index, node.child[lane]);
    } else if (!join_last_tile(index, node_id, lane)) {
      tiles_.push_back({node.start[lane], node.start[lane + 1], node.is_copies(lane)});
      frames_.resize(frames_.size() + 3 * padded_dimension());
      double* high = &frames_[frames_.size() - padded_dimension()];
      double* low = high - padded_dimension();
      for (std::size_t j = 0; j < dimension_; ++j) {
        low[j] = index.boxes(node_id)[2 * j * kLanes + lane];
        high[j] = index.boxes(node_id)[(2 * j + 1) * kLanes + lane];
      }
    }
  }
}

// A small tile takes in the next subtree if that lies close by, and a tiny one in any case, or its
// padding would outgrow its data.
bool Tiles::join_last_tile(const Index& index, std::size_t node_id, std::size_t lane) {
  const Node& node = index.node(node_id);
  if (tiles_.empty() || node.size(lane) > kTileSize) return false;
  Tile& last = tiles_.back();
  if (last.end - last.begin >= kSmallTile) return false;

  double* high = &frames_[frames_.size() - padded_dimension()];
  double* low = high - padded_dimension();
  const double* box = index.boxes(node_id) + lane;
  double alone = 0;
  double joined = 0;
  for (std::size_t j = 0; j < dimension_; ++j) {
    alone += square(high[j] - low[j]);
    joined += square(std::max(high[j], box[(2 * j + 1) * kLanes]) -
                     std::min(low[j], box[2 * j * kLanes]));
  }
  if (last.end - last.begin >= kPanel / 2 &&
      joined > 3 * std::max(alone, squared_diagonal(index, node_id, lane))) {
    return false;
  }
  last.end = node.start[lane + 1];
  last.copies = false;
  for (std::size_t j = 0; j < dimension_; ++j) {
    low[j] = std::min(low[j], box[2 * j * kLanes]);
    high[j] = std::max(high[j], box[(2 * j + 1) * kLanes]);
  }
  return true;
}

// Medians of a few points, which outliers do not move.
void Tiles::choose_frame(const Index& index, std::size_t tile_id) {
  Tile& tile = tiles_[tile_id];
  double* middle = &frames_[3 * tile_id * padded_dimension()];
  std::array<std::size_t, kFrameSample> sample{};
  for (std::size_t i = 0; i < kFrameSample; ++i) {
    sample[i] = tile.begin + i * (tile.end - tile.begin) / kFrameSample;
  }
  std::array<double, kFrameSample> values{};
  std::array<double, kFrameSample> squares{};
  double width = 0;
  for (std::size_t j = 0; j < dimension_; ++j) {
    for (std::size_t i = 0; i < kFrameSample; ++i) values[i] = index.coordinate(sample[i], j);
    middle[j] = std::clamp(median(values), -Extremes::kHuge, Extremes::kHuge);
    for (std::size_t i = 0; i < kFrameSample; ++i) {
      const double offset = index.coordinate(sample[i], j) - middle[j];
      squares[i] += offset * offset;
    }
    width = std::max(width, high(tile_id)[j] - low(tile_id)[j]);
  }
  const double typical = std::sqrt(median(squares));
  if (width > 0)
    tile.unit =
        std::clamp(typical > 0 ? typical : width, Quantisation::kLeastUnit, Extremes::kHuge);
}

void Tiles::quantise(const Index& index, std::size_t tile_id, Runtime& runtime) {
  Tile& tile = tiles_[tile_id];
  const double* middle = centre(tile_id);
  const std::size_t panel_size = pairs() * 2 * kPanel;
  const std::size_t panels = panel_count(tile);
  const std::size_t last_panel = tile.first_panel + panels - 1;
  std::fill_n(&panels_[last_panel * panel_size], panel_size, std::int16_t{0});
  std::fill_n(&steps_[last_panel * kPanel], kPanel, 0.0F);
  std::fill_n(&squares_[last_panel * kPanel], kPanel, std::numeric_limits<float>::infinity());

  std::vector<double> block(dimension_ * kLanes);
  std::vector<std::int16_t> quantised(pairs() * 2 * kLanes);
  for (std::size_t b = tile.begin / kLanes; b * kLanes < tile.end; ++b) {
    if (b % 64 == 0) runtime.checkpoint();
    index.visit([&](auto blocks) { std::copy_n(blocks[b], block.size(), block.begin()); });
    tile.whole_numbers = tile.whole_numbers && are_whole(block.data(), block.size());
    std::array<double, kLanes> sum{};
    for (std::size_t j = 0; j < dimension_; ++j) {
      for (std::size_t i = 0; i < kLanes; ++i) {
        const double offset = block[j * kLanes + i] - middle[j];
        sum[i] += offset * offset;
      }
    }
    const std::size_t first = std::max<std::size_t>(b * kLanes, tile.begin);
    const std::size_t last = std::min<std::size_t>((b + 1) * kLanes, tile.end);
    std::array<double, kLanes> scale{};
    for (std::size_t slot = first; slot < last; ++slot) {
      const std::size_t at = tile.first_panel * kPanel + slot - tile.begin;
      const double norm = std::sqrt(sum[slot % kLanes]) / tile.unit;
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
      std::int16_t* target = &panels_[position(at)];
      const std::int16_t* source = &quantised[slot % kLanes];
      for (std::size_t pair = 0; pair < pairs(); ++pair) {
        target[pair * 2 * kStrip] = source[2 * pair * kLanes];
        target[pair * 2 * kStrip + 1] = source[(2 * pair + 1) * kLanes];
      }
    }
  }
}

std::size_t Tiles::bytes() const {
  return panels_.bytes() + steps_.bytes() + squares_.bytes() + frames_.size() * sizeof(double);
}

}  // namespace nearstat
