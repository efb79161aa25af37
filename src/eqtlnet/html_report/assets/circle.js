// The genome as a circle, with edges as chords and each locus's numbers of edges around it.

const [ACTIVATES, REPRESSES, UNSIGNED] = ["#0072b2", "#d55e00", "#7b838d"];
const edgeColour = (edge) => (edge.effect > 0 ? ACTIVATES : edge.effect < 0 ? REPRESSES : UNSIGNED);
const [CIRCLE_SIZE, RING, CIRCLE_BINS, MOST_CHORDS] = [1200, 430, 360, 3000];

function drawCircle(holder, network, edges) {
  const total = network.chromosomes.reduce((sum, each) => sum + each.length, 0);
  if (!total) return holder.replaceChildren(element("p", { className: "notice" }, "The genes have no positions; give them with --genes."));
  const gap = Math.min(0.02, 0.5 / network.chromosomes.length);
  const perBase = (2 * Math.PI - gap * network.chromosomes.length) / total;
  const starts = new Map();
  const canvas = element("canvas", { width: CIRCLE_SIZE, height: CIRCLE_SIZE, role: "img", ariaLabel: "The edges on a circle of chromosomes" });
  const pen = canvas.getContext("2d");
  const at = (angle, radius) => [radius * Math.cos(angle), radius * Math.sin(angle)];
  const stroke = (colour, width, trace) => {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.beginPath();
    trace();
    pen.stroke();
  };
  pen.fillStyle = "white";
  pen.fillRect(0, 0, CIRCLE_SIZE, CIRCLE_SIZE);
  pen.translate(CIRCLE_SIZE / 2, CIRCLE_SIZE / 2);
  Object.assign(pen, { font: "28px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", fillStyle: "#1c2430" });

  let angle = -Math.PI / 2;
  network.chromosomes.forEach(({ name, length }, k) => {
    const span = length * perBase;
    starts.set(name, angle);
    stroke(k % 2 ? "#c9d0d8" : "#e3e7ec", 38, () => pen.arc(0, 0, RING + 22, angle, angle + span));
    if (span > 0.06) pen.fillText(name.replace(/^chr/i, ""), ...at(angle + span / 2, RING + 22), 80);
    angle += span + gap;
  });

  const angleOf = (node) => starts.get(node.chrom) + node.tss * perBase;
  const placed = edges.filter((edge) => !Number.isNaN(angleOf(edge.from) + angleOf(edge.to)));
  pen.globalAlpha = Math.max(0.2, Math.min(0.8, 12 / Math.sqrt(placed.length)));
  for (const edge of placed.slice(0, MOST_CHORDS)) {
    stroke(edgeColour(edge), 2, () => {
      pen.moveTo(...at(angleOf(edge.from), RING));
      pen.quadraticCurveTo(0, 0, ...at(angleOf(edge.to), RING));
    });
  }

  pen.globalAlpha = 1;
  pen.textAlign = "left";
  [["to", RING + 46, "#009e73", "edges in"], ["from", RING + 102, "#1c2430", "edges out"]].forEach(([end, radius, colour, label], k) => {
    const counts = new Array(CIRCLE_BINS).fill(0);
    for (const edge of placed) counts[Math.floor(((angleOf(edge[end]) / Math.PI + 0.5) / 2) * CIRCLE_BINS) % CIRCLE_BINS] += 1;
    const most = Math.max(...counts, 1);
    counts.forEach((number, bin) => stroke(colour, 6, () => {
      const middle = ((bin + 0.5) / CIRCLE_BINS) * 2 * Math.PI - Math.PI / 2;
      pen.moveTo(...at(middle, radius));
      pen.lineTo(...at(middle, radius + (52 * number) / most));
    }));
    pen.fillStyle = colour;
    pen.fillText(`▮ ${label}, up to ${most}`, 10 - CIRCLE_SIZE / 2, 62 - 36 * k - CIRCLE_SIZE / 2);
  });
  holder.replaceChildren(canvas);
}
