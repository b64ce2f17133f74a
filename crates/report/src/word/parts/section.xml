{% macro run(text, properties="") %}
  <w:r>{% if properties %}<w:rPr>{{ properties }}</w:rPr>{% endif %}<w:t xml:space="preserve">{{ text }}</w:t></w:r>
{% endmacro %}

{% macro paragraph(style, text) %}
  <w:p><w:pPr><w:pStyle w:val="{{ style }}"/></w:pPr>{{ run(text) }}</w:p>
{% endmacro %}

{% macro warning(prefix, text) %}
  <w:p><w:pPr><w:pStyle w:val="Warning"/></w:pPr>{{ run(prefix, "<w:b/>") }}{{ run(text) }}</w:p>
{% endmacro %}

{# A SEQ field lets Word renumber the captions, and list them. #}
{% macro caption(kind, item) %}
  <w:p>
    <w:pPr><w:pStyle w:val="Caption"/></w:pPr>
    {{ run(kind ~ " ") }}
    <w:fldSimple w:instr=" SEQ {{ kind }} \* ARABIC ">{{ run(item.number) }}</w:fldSimple>
    {{ run(". " ~ item.title) }}
  </w:p>
{% endmacro %}

{% macro render_table(table) %}
  {% for part in table.parts %}
    {% if loop.first %}{{ caption("Table", table) }}{% else %}{{ paragraph("Caption", "Table " ~ table.number ~ ", continued") }}{% endif %}
    <w:tbl>
      <w:tblPr>
        <w:tblStyle w:val="JournalTable"/>
        <w:tblW w:w="{{ part.width }}" w:type="dxa"/>
        <w:tblBorders><w:top w:val="single" w:sz="10" w:space="0" w:color="000000"/><w:bottom w:val="single" w:sz="10" w:space="0" w:color="000000"/></w:tblBorders>
        <w:tblLayout w:type="fixed"/>
      </w:tblPr>
      <w:tblGrid>{% for width in part.widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>
      {% for row in part.rows %}
        <w:tr>
          <w:trPr><w:cantSplit/>{% if row.is_header %}<w:tblHeader/>{% endif %}</w:trPr>
          {% for cell in row.cells %}
            <w:tc>
              <w:tcPr>
                <w:tcW w:w="{{ cell.width }}" w:type="dxa"/>
                {% if row.is_header %}<w:tcBorders><w:bottom w:val="single" w:sz="4" w:space="0" w:color="000000"/></w:tcBorders><w:vAlign w:val="bottom"/>{% endif %}
              </w:tcPr>
              <w:p>
                <w:pPr>
                  <w:pStyle w:val="TableText"/>
                  {% if row.keeps_next %}<w:keepNext/>{% endif %}
                  {% if cell.indent %}<w:ind w:left="{{ cell.indent }}"/>{% endif %}
                  {% if not cell.is_label %}<w:jc w:val="right"/>{% endif %}
                  <w:rPr><w:sz w:val="{{ part.font_size }}"/></w:rPr>
                </w:pPr>
                <w:r>
                  <w:rPr>{% if row.is_header %}<w:b/>{% endif %}<w:sz w:val="{{ part.font_size }}"/></w:rPr>
                  {% for line in cell.lines %}{% if not loop.first %}<w:br/>{% endif %}<w:t xml:space="preserve">{{ line }}</w:t>{% endfor %}
                </w:r>
              </w:p>
            </w:tc>
          {% endfor %}
        </w:tr>
      {% endfor %}
    </w:tbl>
  {% endfor %}
{% endmacro %}

<w:p>
  <w:pPr><w:pStyle w:val="Heading1"/>{% if starts_page %}<w:pageBreakBefore/>{% endif %}</w:pPr>
  {{ run(title) }}
</w:p>
{% for line in lead %}{{ paragraph("Normal", line) }}{% endfor %}
{% for text in warnings %}{{ warning("Warning: ", text) }}{% endfor %}
{% for table in tables[:1] %}{{ render_table(table) }}{% endfor %}
{% for note in notes %}
  {% if note.is_alert %}{{ warning("! ", note.text) }}{% else %}{{ paragraph("TableNote", note.text) }}{% endif %}
{% endfor %}
{% for table in tables[1:] %}{{ render_table(table) }}{% endfor %}

{# The main blip is the PNG, and its extension is the SVG, as MS-ODRAWXML specifies. #}
{% for figure in figures %}
  {{ caption("Figure", figure) }}
  <w:p><w:r><w:drawing>
    <wp:inline distT="0" distB="0" distL="0" distR="0">
      <wp:extent cx="{{ figure.width }}" cy="{{ figure.height }}"/>
      <wp:docPr id="{{ figure.number }}" name="Figure {{ figure.number }}" descr="{{ figure.description }}"/>
      <wp:cNvGraphicFramePr><a:graphicFrameLocks noChangeAspect="1"/></wp:cNvGraphicFramePr>
      <a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/picture">
        <pic:pic>
          <pic:nvPicPr><pic:cNvPr id="{{ figure.number }}" name="Figure {{ figure.number }}"/><pic:cNvPicPr/></pic:nvPicPr>
          <pic:blipFill>
            <a:blip r:embed="png{{ figure.number }}">
              <a:extLst><a:ext uri="{96DAC541-7B7A-43D3-8B79-37D633B846F1}">
                <asvg:svgBlip xmlns:asvg="http://schemas.microsoft.com/office/drawing/2016/SVG/main" r:embed="svg{{ figure.number }}"/>
              </a:ext></a:extLst>
            </a:blip>
            <a:stretch><a:fillRect/></a:stretch>
          </pic:blipFill>
          <pic:spPr>
            <a:xfrm><a:off x="0" y="0"/><a:ext cx="{{ figure.width }}" cy="{{ figure.height }}"/></a:xfrm>
            <a:prstGeom prst="rect"><a:avLst/></a:prstGeom>
          </pic:spPr>
        </pic:pic>
      </a:graphicData></a:graphic>
    </wp:inline>
  </w:drawing></w:r></w:p>
{% endfor %}

{% if methods %}{{ paragraph("Heading2", "Methods") }}{{ paragraph("Normal", methods) }}{% endif %}
{{ paragraph("Heading2", "Provenance") }}
{% for line in provenance %}
  <w:p>
    <w:pPr><w:pStyle w:val="Provenance"/>{% if not loop.last %}<w:keepNext/>{% endif %}</w:pPr>
    {{ run(line.name) }}<w:r><w:tab/></w:r>{{ run(line.text) }}
  </w:p>
{% endfor %}
