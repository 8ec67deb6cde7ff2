// Reports the median response time of a day's requests, in milliseconds.

function median(times) {
  const sorted = [...times].sort();
  const middle = Math.floor(sorted.length / 2);
  return sorted.length % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;
}

console.log("monday", median([31, 45, 28]));
console.log("tuesday", median([95, 110, 87, 1020, 99]));
