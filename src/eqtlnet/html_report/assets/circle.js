// The explorer's view "Genome": a circle of chromosomes, with the edges as its chords. Two tracks
// around it count the edges that end and that start at each locus.

const MAX_CHORDS = 3000; // more would be a blur; chosen by judgement
const N_TRACK_BINS = 360;
const TOP_ANGLE = -Math.PI / 2; // where the first chromosome starts

// Lengths are in the canvas's pixels, from its centre.
const CANVAS_SIZE = 1200;
const CHORD_RADIUS = 430;
const CHROMOSOME_RADIUS = CHORD_RADIUS + 22;
const TRACK_HEIGHT = 52;
const TRACKS = [
  { label: "edges in", end: "to", radius: CHORD_RADIUS + 46, colour: "#009e73", labelTop: 62 },
  { label: "edges out", end: "from", radius: CHORD_RADIUS + 102, colour: "#1c2430", labelTop: 26 },
];

/** The angles of a genome's positions, with a small gap after each chromosome. */
class GenomeAngles {
  constructor(chromosomes, genomeLength) {
    const gap = Math.min(0.02, 0.5 / chromosomes.length);
    this.radiansPerBase = (2 * Math.PI - gap * chromosomes.length) / genomeLength;
    this.arcs = [];
    let start = TOP_ANGLE;
    for (const { name, length } of chromosomes) {
      const span = length * this.radiansPerBase;
      this.arcs.push({ name, start, span });
      start += span + gap;
    }
    this.startByChromosome = new Map(this.arcs.map((arc) => [arc.name, arc.start]));
  }

  /** Returns the angle of a gene's TSS; NaN if the gene is on no chromosome. */
  ofGene(node) {
    return this.startByChromosome.get(node.chrom) + node.tss * this.radiansPerBase;
  }
}

/** Replaces a container's contents with the circle, or with a notice if no gene has a position. */
function drawCircle(container, network, edges) {
  const genomeLength = network.chromosomes.reduce((sum, { length }) => sum + length, 0);
  if (!genomeLength) {
    const notice = "The genes have no positions; give them with --genes.";
    container.replaceChildren(element("p", { className: "notice" }, notice));
    return;
  }
  const angles = new GenomeAngles(network.chromosomes, genomeLength);
  const placedEdges = edges.filter(
    (edge) => !Number.isNaN(angles.ofGene(edge.from) + angles.ofGene(edge.to)),
  );
  const context = blankCircleContext();
  drawChromosomes(context, angles);
  drawChords(context, angles, placedEdges);
  for (const track of TRACKS) drawTrack(context, angles, placedEdges, track);
  container.replaceChildren(context.canvas);
}

/** Returns the context of a new, white canvas, whose origin is its centre. */
function blankCircleContext() {
  const canvas = element("canvas", {
    width: CANVAS_SIZE,
    height: CANVAS_SIZE,
    role: "img",
    ariaLabel: "The edges on a circle of chromosomes",
  });
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, CANVAS_SIZE, CANVAS_SIZE);
  context.translate(CANVAS_SIZE / 2, CANVAS_SIZE / 2);
  context.font = "28px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** Draws the chromosomes in alternating greys, and names those that are wide enough. */
function drawChromosomes(context, angles) {
  context.textAlign = "center";
  context.fillStyle = "#1c2430";
  angles.arcs.forEach(({ name, start, span }, index) => {
    beginLine(context, index % 2 ? "#c9d0d8" : "#e3e7ec", 38);
    context.arc(0, 0, CHROMOSOME_RADIUS, start, start + span);
    context.stroke();
    if (span > 0.06) {
      const [x, y] = polarToXY(start + span / 2, CHROMOSOME_RADIUS);
      const maxWidth = 80;
      context.fillText(name.replace(/^chr/i, ""), x, y, maxWidth);
    }
  });
}

/** Draws the strongest edges as curves through the middle. The more there are, the fainter. */
function drawChords(context, angles, edges) {
  context.globalAlpha = Math.max(0.2, Math.min(0.8, 12 / Math.sqrt(edges.length)));
  for (const edge of edges.slice(0, MAX_CHORDS)) {
    beginLine(context, edgeColour(edge), 2);
    context.moveTo(...polarToXY(angles.ofGene(edge.from), CHORD_RADIUS));
    context.quadraticCurveTo(0, 0, ...polarToXY(angles.ofGene(edge.to), CHORD_RADIUS));
    context.stroke();
  }
  context.globalAlpha = 1;
}

/** Draws a circular histogram of one end of the edges, and its line of the legend. */
function drawTrack(context, angles, edges, { label, end, radius, colour, labelTop }) {
  const counts = new Array(N_TRACK_BINS).fill(0);
  for (const edge of edges) {
    const turnsFromTop = (angles.ofGene(edge[end]) / Math.PI + 0.5) / 2;
    counts[Math.floor(turnsFromTop * N_TRACK_BINS) % N_TRACK_BINS] += 1;
  }
  const maxCount = Math.max(...counts, 1);
  counts.forEach((count, bin) => {
    const angle = ((bin + 0.5) / N_TRACK_BINS) * 2 * Math.PI + TOP_ANGLE;
    beginLine(context, colour, 6);
    context.moveTo(...polarToXY(angle, radius));
    context.lineTo(...polarToXY(angle, radius + (TRACK_HEIGHT * count) / maxCount));
    context.stroke();
  });
  const corner = -CANVAS_SIZE / 2;
  context.textAlign = "left";
  context.fillStyle = colour;
  context.fillText(`▮ ${label}, up to ${maxCount}`, corner + 10, corner + labelTop);
}

function beginLine(context, colour, width) {
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.beginPath();
}

function polarToXY(angle, radius) {
  return [radius * Math.cos(angle), radius * Math.sin(angle)];
}
