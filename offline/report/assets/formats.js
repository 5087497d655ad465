// Figures as wording.py writes them: each column has the same decimals throughout.

const largest = (numbers) => numbers.reduce((top, each) => Math.max(top, Math.abs(each)), 0);

function fixed(places, symbol = "") {
  const style = { minimumFractionDigits: places, maximumFractionDigits: places };
  const { format } = new Intl.NumberFormat("en-US", style);
  return (number) => {
    if (number === null) return "–";
    return (number * 10 ** places <= -0.5 ? "−" : "") + symbol + format(Math.abs(number));
  };
}

function amounts(numbers, symbol = "", wholeFrom = 1000) {
  const top = largest(numbers);
  if (top >= wholeFrom) return fixed(0, symbol);
  return fixed(top > 5e-7 && top < 0.01 ? Math.min(1 - Math.floor(Math.log10(top)), 6) : 2, symbol);
}

function counts(numbers) {
  const isWhole = numbers.every((each) => Math.abs(each - Math.round(each)) < 1e-4);
  return fixed(isWhole || largest(numbers) >= 1000 ? 0 : 1);
}

/** The columns that make sense for this data. `writer` takes all the figures of one. */
export function measures({ isPaid, symbol }, isValued, customers, hasNew) {
  const money = (numbers) => amounts(numbers, symbol);
  const prices = (numbers) => amounts(numbers, symbol, Infinity);
  const ratios = (numbers) => amounts(numbers, "", Infinity);
  // Spend reaches both kinds of customer and cannot be divided, so neither has a return.
  const hasCost = isPaid && customers !== "returning";
  return [
    hasCost && { key: "spend", title: customers ? "All spend" : "Spend", writer: money },
    { key: "conversions", title: "Conversions", writer: counts },
    hasNew && { key: "new_conversions", title: "New customers", writer: counts },
    isValued && { key: "value", title: "Sales", writer: money },
    isPaid && isValued && !customers && { key: "roas", title: "Return", writer: ratios },
    hasCost && { key: "cpa", title: "Cost each", writer: prices },
  ].filter(Boolean);
}

export function change(now, before) {
  if (now === null || !before) return "";
  const percent = Math.round((now / before - 1) * 100);
  return `${percent < 0 ? "−" : "+"}${Math.abs(percent).toLocaleString("en-US")}%`;
}

export const spoken = (model) => model.replaceAll("_", " ");
