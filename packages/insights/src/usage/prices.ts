import type { ModelPrice, PriceCalculation } from "@pydantic/genai-prices";
import type { Report } from "./log.ts";

export interface Price {
  /** In billionths of a dollar: whole numbers, so that taking a call out of a sum leaves no trace. Null if unknown. */
  readonly nanos: number | null;
  readonly provider: string | null;
}

type Pricer = (report: Report) => Price;

const maxRemembered = 1000;
/** Prices that change do so at a whole quarter of an hour. */
const priceSlotMs = 15 * 60_000;

/** The names that a price list may have a model under: `openai/gpt-5-1-codex-2025-11-13` is `gpt-5.1-codex`. */
function spellings(model: string): string[] {
  const bare = model.slice(model.lastIndexOf("/") + 1);
  const undated = bare.replace(/-20\d\d-?\d\d-?\d\d$/, "");
  return [...new Set([model, bare, undated, undated.replace(/^(gpt-\d)-(\d)(?=-|$)/, "$1.$2")])];
}

/** What `calcPrice` gives for these kinds of token. It takes far longer, as it checks the price list at every call. */
function nanosAt(prices: ModelPrice, { tokens, cacheWriteHour }: Report): number | null {
  const context = tokens.input + tokens.cacheRead + tokens.cacheWrite;
  const rate = (key: string): number | undefined => {
    const price = prices[key];
    return typeof price === "object"
      ? (price.tiers.findLast(({ start }) => context > start)?.price ?? price.base)
      : price;
  };
  const [input, output] = [rate("input_mtok"), rate("output_mtok")];
  // A model that is free has no prices at all. One that has only others is not sold by the token.
  if (input === undefined && output === undefined && Object.keys(prices).length > 0) return null;
  const write = rate("cache_write_mtok") ?? input ?? 0;
  const hour = Math.min(cacheWriteHour, tokens.cacheWrite);
  const micros =
    tokens.input * (input ?? 0) +
    tokens.output * (output ?? 0) +
    tokens.cacheRead * (rate("cache_read_mtok") ?? input ?? 0) +
    (tokens.cacheWrite - hour) * write +
    hour * (rate("cache_write_1h_mtok") ?? write) +
    1000 * (rate("requests_kcount") ?? 0);
  return Math.round(micros * 1000);
}

let loading: Promise<Pricer> | undefined;

/** The price list is a megabyte of code, so it loads when the first call is priced. It never uses the network. */
export function loadPricer(): Promise<Pricer> {
  loading ??= import("@pydantic/genai-prices").then(({ calcPrice }) => {
    const remembered = new Map<string, { listing: PriceCalculation | null; slot: number }>();
    const search = (model: string, provider: string | null, at: number): PriceCalculation | null => {
      for (const options of provider === null ? [{}] : [{ providerId: provider }, {}]) {
        for (const name of spellings(model)) {
          const listing = calcPrice({}, name, { ...options, timestamp: new Date(at) });
          if (listing) return listing;
        }
      }
      return null;
    };
    const listingOf = ({ model, provider, at }: Report): PriceCalculation | null => {
      if (model === null) return null;
      const key = `${provider}\n${model}`;
      const slot = Math.floor(at / priceSlotMs);
      const known = remembered.get(key);
      if (known && (known.slot === slot || !Array.isArray(known.listing?.model.prices))) return known.listing;
      if (remembered.size >= maxRemembered) remembered.clear();
      const listing = search(model, provider, at);
      remembered.set(key, { listing, slot });
      return listing;
    };
    return (report) => {
      const listing = listingOf(report);
      const listed = listing && nanosAt(listing.model_price, report);
      return {
        nanos: report.cost === null ? listed : Math.round(report.cost * 1e9),
        provider: report.provider ?? listing?.provider.id ?? null,
      };
    };
  });
  return loading;
}
