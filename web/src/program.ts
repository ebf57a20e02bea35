/** A request to the program that serves the page. */
export async function ask(address: string, options?: RequestInit): Promise<string> {
  const response = await fetch(address, options).catch(() => {
    throw new Error("assay does not answer. Start it again with: assay view MODEL");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.text();
}
