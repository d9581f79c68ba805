{# Functions that an FMU must export, and that these models have no use for. #}
{% macro head(version, name, types) %}
FMI{{ version }}_Export status fmi{{ version }}{{ name }}(void *c{% for type in types %}, {{ type }}{{ " " if type[-1] != "*" }}a{{ loop.index }}{% endfor %}) {
{% if types %}
    {% for type in types %}(void)a{{ loop.index }}{{ ";" if loop.last else ", " }}{% endfor %}

{% endif %}
{% endmacro %}

{% macro unsupported(version, name, types) %}
{{ head(version, name, types) }}    return fail(c, "fmi{{ version }}{{ name }} is not supported.");
}
{% endmacro %}

{# Its second argument counts the variables that are asked for. #}
{% macro of_no_variables(version, name, types) %}
{{ head(version, name, ["const unsigned *", "size_t"] + types) }}    return a2 ? fail(c, "This FMU has no variables for fmi{{ version }}{{ name }}.") : SUCCESS;
}
{% endmacro %}
